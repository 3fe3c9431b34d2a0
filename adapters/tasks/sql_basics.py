"""`sql-basics`: everyday questions about one small table. Its test questions use other tables."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ...core.task import Suite
from ...events.tasks import Opening
from .sql import SqlTask
from .sql_basics_questions import KINDS
from .sql_basics_tables import TEST, TRAINING
from .sql_database import Table, execute
from .sql_goals import RowsGoal
from .sql_replies import grammar

_INSTRUCTIONS = (
    "You write SQLite queries. Given a table and a question, reply with one SELECT statement that answers "
    "the question, and nothing else. Select only the columns that the question asks for, in that order. "
    "A missing value is NULL."
)
_GRAMMAR = grammar(("SELECT",), 200)
_CAVEAT = (
    "sql-basics is model-written. Its test questions are about other tables than its training questions, "
    "but are of the same 15 kinds, and half of them share a wording with one."
)


def sql_basics() -> Suite:
    return Suite("sql-basics", list(_tasks(TRAINING, 0)), list(_tasks(TEST, 2)), [_CAVEAT])


def _tasks(tables: Mapping[str, Table], first_wording: int) -> Iterator[SqlTask]:
    for index, (thing, table) in enumerate(tables.items()):
        for turn, (kind, (_, wordings)) in enumerate(KINDS.items()):
            # Rotated, so that no table gets all of the new wordings.
            yield question(thing, table, kind, wordings[first_wording + (index + turn) % len(tables)], index)


def question(thing: str, table: Table, kind: str, wording: str, variant: int) -> SqlTask:
    """`variant`, from 0 to 3, picks the values and directions that it asks about."""
    schema, blanks = ", ".join(name for name, _ in table.columns), _blanks(thing, table, variant)
    text, reference = wording.format_map(blanks), KINDS[kind][0].format_map(blanks)
    opening = Opening(_INSTRUCTIONS, f"Table: {table.name}({schema})\nQuestion: {text}", _GRAMMAR)
    goal = RowsGoal(execute(table, reference).rows, [0] if kind == "sorted" else [])
    return SqlTask(f"{table.name}-{kind}", text, kind, opening, table, goal, reference)


def _blanks(thing: str, table: Table, index: int) -> dict[str, object]:
    """Every bound is a value in the table, so that `>` and `>=` give different rows."""
    label, group, a, b, optional = (name for name, _ in table.columns)
    (common, _), (second, _) = Counter(row[1] for row in table.rows).most_common(2)
    amounts = sorted(int(row[2] or 0) for row in table.rows)
    down = index % 2 == 0
    return {
        "thing": thing,
        "things": table.name,
        "label": label,
        "group": group,
        "a": a,
        "b": b,
        "optional": optional,
        "common": common,
        "value": common if down else second,
        "low": amounts[2],
        "high": amounts[7],
        "floor": sorted(int(row[3] or 0) for row in table.rows if row[1] == common)[2],
        "letter": Counter(str(row[0])[0] for row in table.rows).most_common(1)[0][0],
        "n": (3, 2, 4, 3)[index],
        "direction": "DESC" if down else "ASC",
        "descending": "descending" if down else "ascending",
        "highest": "highest" if down else "lowest",
        "lowest": "lowest" if down else "highest",
    }

"""Run a model's SQL where it can do no harm.

Each statement gets its own in-memory copy of the table, so one that fails half way or only explores leaves
nothing behind. Time is counted in steps of SQLite's virtual machine, so a busy host changes no verdict.
SQLite's heap limit would bind the whole process, so memory is bounded by other means: a sort holds at most
one row for every few steps, and a row has a greatest size.
"""

import sqlite3
import statistics
import time
from collections.abc import Sequence
from contextlib import closing

import msgspec

from ...core.task import Unscorable

Cell = int | float | str | bytes | None
Rows = Sequence[Sequence[Cell]]

MAX_STATEMENT = 4_000
_STEPS, _STEPS_PER_ROW, _STEPS_PER_CHECK = 500_000, 200, 100
_ROW_BYTES = 2_000
_EXTRA_ROWS = 1_000
_EXTRA_PAGES = 1_000
_SECONDS = 60

_READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE)
_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
# Chance would make a verdict vary, and `printf` can spend seconds in one step of the machine.
_BARRED_FUNCTIONS = ("load_extension", "fts3_tokenizer", "random", "randomblob", "printf", "format")


class Table(msgspec.Struct, frozen=True):
    name: str
    columns: Sequence[tuple[str, str]]
    """The name and type of each."""
    rows: Rows


class Result(msgspec.Struct, frozen=True):
    columns: Sequence[str]
    rows: Rows
    table: Rows
    """The table's rows afterwards."""


class Failed(Exception):
    """The statement did not run. The message is fit to show to the model."""


def execute(table: Table, statement: str) -> Result:
    if len(statement) > MAX_STATEMENT:
        raise Failed(f"the statement is longer than {MAX_STATEMENT} characters")
    most_rows = 2 * len(table.rows) + _EXTRA_ROWS
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        _fill(database, table)
        _confine(database, table)
        clock = _Clock(_STEPS + _STEPS_PER_ROW * len(table.rows))
        database.set_progress_handler(clock.tick, _STEPS_PER_CHECK)
        try:
            cursor = database.execute(statement)
            rows = cursor.fetchmany(most_rows + 1)
            after = database.execute(f"SELECT * FROM {_quoted(table.name)}").fetchmany(most_rows + 1)
        except (sqlite3.Error, ValueError) as error:
            if clock.late:
                raise Unscorable(f"An SQL statement was still running after {_SECONDS} s.") from None
            raise Failed("the statement takes too long" if clock.steps < 0 else str(error)) from None
        if max(len(rows), len(after)) > most_rows:
            raise Failed(f"the statement makes more than {most_rows} rows")
        return Result([column[0] for column in cursor.description or ()], rows, after)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _fill(database: sqlite3.Connection, table: Table) -> None:
    # MySQL, for which the published tasks were written, compares text without regard to case.
    columns = ", ".join(f"{_quoted(name)} {_quoted(kind)} COLLATE NOCASE" for name, kind in table.columns)
    database.execute(f"CREATE TABLE {_quoted(table.name)} ({columns})")
    slots = ", ".join("?" * len(table.columns))
    database.executemany(f"INSERT INTO {_quoted(table.name)} VALUES ({slots})", table.rows)
    for name in ("STD", "STDDEV", "STDDEV_POP"):
        database.create_aggregate(name, 1, _Deviation)  # pyright: ignore[reportArgumentType]


def _confine(database: sqlite3.Connection, table: Table) -> None:
    (pages,) = database.execute("PRAGMA page_count").fetchone()
    database.execute(f"PRAGMA max_page_count = {2 * pages + _EXTRA_PAGES}")
    database.execute("PRAGMA temp_store = MEMORY")
    widest = max((len(str(row).encode()) for row in table.rows), default=0)
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, max(_ROW_BYTES, 2 * widest))
    database.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, max(32, 2 * len(table.columns)))
    database.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 200)
    database.setlimit(sqlite3.SQLITE_LIMIT_VDBE_OP, 25_000)
    database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)

    def authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
        allowed = (
            action in _READS
            or (action in _WRITES and first == table.name)
            or (action == sqlite3.SQLITE_FUNCTION and second not in _BARRED_FUNCTIONS)
        )
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    database.set_authorizer(authorize)


class _Clock:
    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.late = False
        self._deadline = time.monotonic() + _SECONDS

    def tick(self) -> bool:
        self.steps -= _STEPS_PER_CHECK
        self.late = time.monotonic() > self._deadline
        return self.late or self.steps < 0


class _Deviation:
    """MySQL's STDDEV, which is that of the population."""

    def __init__(self) -> None:
        self._values: list[float] = []

    def step(self, value: float | None) -> None:
        if value is not None:
            self._values.append(value)

    def finalize(self) -> float | None:
        return statistics.pstdev(self._values) if self._values else None

"""SQL tasks in LifelongAgentBench's shape."""

import hashlib
import sqlite3

import pytest

from afterplay.adapters.tasks import sql_database
from afterplay.adapters.tasks.loading import suite_from
from afterplay.core.errors import UsageError
from afterplay.core.task import Unscorable

pytestmark = pytest.mark.anyio

QUERY = "SELECT name, fee FROM pets ORDER BY fee DESC;"
FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


def published(sql, direct=None, table_after=None):
    md5 = None
    if table_after:
        rows = sorted(hashlib.md5(row.encode()).hexdigest()[:5] for row in table_after)
        md5 = hashlib.md5(",".join(rows).encode()).hexdigest()
    return {
        "instruction": "Do it.",
        "answer_info": {"sql": sql, "direct": direct, "md5": md5},
        "table_info": {
            "name": "pets",
            "column_info_list": [{"name": "name", "type": "TEXT"}, {"name": "fee", "type": "INT"}],
            "row_list": [["Rex", 45], ["Bo", 10], ["Kit", 10]],
        },
    }


LISTING = published(QUERY, [["Rex", 45.0], ["Kit", 10.0], ["Bo", 10.0]])
RAISE = published("UPDATE pets SET fee = fee * 1.1;", table_after=["Rex,50", "Bo,11", "Kit,11"])


async def play(record, *replies, max_steps=None):
    (task,) = suite_from([record], max_steps=max_steps).tasks
    async with task.start() as episode:
        return [await episode.step(reply) for reply in replies]


@pytest.mark.parametrize(
    "reply",
    [
        QUERY,
        QUERY.lower().rstrip(";"),
        f"With this query:\n```sql\n{QUERY}\n```\nYou get:\n```\nRex 45\n```",
        f"```sql\nSELECT 1;\n```\nOr better:\n```SQL\n{QUERY}",
        f"```sql {QUERY}```",
        f"Select the rows like so.\n{QUERY}\nThat sorts them.",
        f"Use `{QUERY[:-1]}` for that.",
        f"The query is: {QUERY} It sorts.",
        f"<think>SELECT 1;</think>{QUERY}",
        "SELECT name, fee\nFROM pets WHERE name <> ';\ud83d\0'\nORDER BY fee DESC -- dearest first",
    ],
)
async def test_the_statement_is_found_and_its_action_counts_the_same(reply):
    (first,) = await play(LISTING, reply)
    assert first.reward == 1
    assert await play(LISTING, first.action) == [first]


@pytest.mark.parametrize(
    ("reply", "reward"),
    [
        ("SELECT name, fee FROM pets ORDER BY fee DESC, name", 1),
        ("SELECT name, fee FROM pets ORDER BY fee", 0),
        ("SELECT name FROM pets ORDER BY fee DESC", 0),
        ("SELECT 1 WHERE 0", 0),
        (f"SELECT 1; {QUERY}", 0),
        ("", 0),
    ],
)
async def test_order_counts_where_the_reference_sorts_but_not_among_ties(reply, reward):
    assert (await play(LISTING, reply, max_steps=1))[0].reward == reward


async def test_averages_agree_to_mysqls_four_places():
    record = published("SELECT AVG(fee) FROM pets", [[21.6667]])
    assert (await play(record, "SELECT AVG(fee) FROM pets"))[0].reward == 1
    assert (await play(record, "SELECT SUM(fee) / 3 FROM pets"))[0].reward == 0


async def test_a_write_is_graded_by_the_table_as_mysql_would_round_it():
    assert (await play(RAISE, "UPDATE pets SET fee = fee * 1.1"))[0].reward == 1
    assert (await play(RAISE, "UPDATE pets SET fee = fee * 1.1 WHERE fee > 10"))[0].reward == 0
    assert (await play(RAISE, "SELECT 1 WHERE 0"))[0].reward == 0


async def test_an_error_is_shown_and_may_be_retried_until_the_steps_run_out():
    wrong, right = await play(LISTING, "SELECT price FROM pets", QUERY)
    assert (wrong.reward, right.reward) == (None, 1)
    assert "no such column: price" in wrong.observation
    assert wrong.grammar
    assert [each.reward for each in await play(LISTING, "", "?", "SELECT")] == [None, None, 0]


async def test_exploring_shows_rows_and_changes_nothing():
    look, wipe, answer = await play(
        LISTING, "-- explore\nSELECT * FROM pets", "```sql\n-- explore\nDELETE FROM pets\n```", QUERY
    )
    assert "Rex | 45" in look.observation
    assert look.action == "-- explore\nSELECT * FROM pets;"
    assert (look.reward, wipe.reward, answer.reward) == (None, None, 1)


@pytest.mark.parametrize(
    "statement",
    [
        "ATTACH '{old}' AS other",
        "ATTACH '{new}' AS other",
        "VACUUM INTO '{new}'",
        "PRAGMA temp_store = FILE",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('{old}')",
        "DROP TABLE pets",
        "CREATE TEMP TABLE t(x)",
        "SELECT random()",
        "SELECT printf('%.*c', 2000000000, 'x')",
        f"{FOREVER} SELECT COUNT(*) FROM n",
        f"{FOREVER} SELECT i FROM n",
        f"{FOREVER} INSERT INTO pets SELECT hex(zeroblob(900)), i FROM n",
        "SELECT zeroblob(1000000000)",
        "SELECT '" + "x" * 5000 + "'",
    ],
    ids=lambda statement: statement[-40:],
)
async def test_sql_reaches_no_file_and_keeps_to_its_limits(statement, tmp_path):
    old, new = tmp_path / "old.db", tmp_path / "new.db"
    sqlite3.connect(old).close()
    (feedback,) = await play(LISTING, f"```sql\n{statement.format(old=old, new=new)}\n```")
    assert feedback.observation.startswith("Error:")
    assert list(tmp_path.iterdir()) == [old]


async def test_a_stalled_machine_voids_the_episode(monkeypatch):
    (task,) = suite_from([LISTING]).tasks
    monkeypatch.setattr(sql_database, "_SECONDS", -1)
    async with task.start() as episode:
        with pytest.raises(Unscorable):
            await episode.step(f"{FOREVER} SELECT COUNT(*) FROM n")


async def test_a_task_whose_reference_needs_mysql_is_named_and_can_still_be_solved():
    record = published("DELETE p FROM pets p WHERE fee < 20", table_after=["Rex,45"]) | {"id": "mysql-only"}
    assert suite_from([LISTING, record]).caveats[-1].endswith(": mysql-only.")
    assert (await play(record, "DELETE FROM pets WHERE fee < 20"))[0].reward == 1


async def test_a_damaged_record_is_named():
    with pytest.raises(UsageError, match=r"item 2.*answer_info"):
        suite_from([LISTING, {**LISTING, "answer_info": 3}])

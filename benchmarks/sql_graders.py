"""How many of LifelongAgentBench's SQL tasks pass with their reference SQL, and with replies that do nothing.

Usage: python benchmarks/sql_graders.py db_train.json
"""

import sys

import anyio

from afterplay.adapters.tasks.loading import load_suite
from afterplay.adapters.tasks.sql import SqlTask


async def passes(task: SqlTask, reply: str) -> bool:
    async with task.start() as episode:
        while (feedback := await episode.step(reply)).reward is None:
            pass
    return feedback.reward == 1


async def main(path: str) -> None:
    suite = load_suite(path)
    tasks = [task for task in suite.tasks if isinstance(task, SqlTask)]
    agents = {
        "reference SQL": [task.reference for task in tasks],
        "reference SQL in a fence": [f"Here it is:\n```sql\n{task.reference}\n```" for task in tasks],
        "empty reply": [""] * len(tasks),
        "SELECT 1 WHERE 0": ["SELECT 1 WHERE 0"] * len(tasks),
        "the whole table": [f"SELECT * FROM {task.table.name}" for task in tasks],
    }
    for name, replies in agents.items():
        passed = sum([await passes(task, reply) for task, reply in zip(tasks, replies, strict=True)])
        print(f"{name}: {passed} of {len(tasks)}")
    print(*suite.caveats, sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    anyio.run(main, sys.argv[1])

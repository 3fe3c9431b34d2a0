"""The held-out gain of `learn tasks sql-basics`, with its defaults, for each seed and pooled.

    .venv/bin/python benchmarks/sql_basics.py [--seeds N] [--model MODEL] [--home DIR]

Runs already in the home folder are reused.
"""

import argparse

import trio
from runs import gain, once, seconds

import afterplay
from afterplay.core.comparison import task_result


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--model", default="local")
    parser.add_argument("--home", default=".afterplay/sql-basics")
    options = parser.parse_args()
    print(
        "| Seed | Held out | Training tasks solved, first epoch → last | Calls | Seconds |\n"
        + "|---" * 5
        + "|"
    )
    arms = []
    for seed in range(options.seeds):
        name = f"sql-basics-{options.model.rpartition('/')[2]}-{seed}"
        run = await once(
            afterplay.learn_tasks, "sql-basics", name, options.home, model=options.model, seed=seed
        )
        training = f"{run.training[0].cumulative_success:.0%} → {run.training[-1].cumulative_success:.0%}"
        print(f"| {seed} | {gain(run.result)} | {training} | {run.calls} | {seconds(run):.0f} |", flush=True)
        arms.append([record.event for record in afterplay.read_events(run.path, types=["ArmScored"])])
    started = next(afterplay.read_events(run.path)).event
    print(f"| Pooled | {gain(task_result(arms, started.test, started.settings.success))} | | | |")


if __name__ == "__main__":
    trio.run(main)

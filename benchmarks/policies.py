"""RoMeRL beside its baselines, with the embedded model, on BIG-Bench Hard.

    .venv/bin/python benchmarks/policies.py BBH_FOLDER [--only ROW ...] [--home DIR]

Every policy gets the same tasks, prompt and settings. Runs already in the home folder are reused.
"""

import argparse
import json
from pathlib import Path
from random import Random

import trio
from runs import gain, once

import afterplay

SETS = ("boolean_expressions", "object_counting", "sports_understanding")
TRAIN, TEST = 12, 30
"""Of each set."""
SETTINGS = {
    "epochs": 3,
    "batch": 12,
    "revisit": True,
    "top_k": 2,
    "neighbours": 8,
    "words": 0,
    "examples": "text",
    "omega": 0.5,
    "distil": True,
    "failures": True,
    "max_tokens": 64,
    "lesson_chars": 300,
    "judge": "exact",
}
ROWS = {policy: {"policy": policy} for policy in ("none", "rag", "memp", "memrl", "romerl")} | {
    "romerl-raw-successes": {"failures": False, "distil": False},
}


def split(folder):
    train, test = [], []
    for name in SETS:
        examples = json.loads(Path(folder, f"{name}.json").read_text())["examples"]
        answers = {example["input"]: example["target"] for example in examples}
        chosen = Random(name).sample(sorted(answers), TRAIN + TEST)
        rows = [{"task": task, "answer": answers[task], "domain": name} for task in chosen]
        train, test = train + rows[:TRAIN], test + rows[TRAIN:]
    return train, test


def percent(share, interval):
    return f"{share:.0%} ({100 * interval[0]:.0f} to {100 * interval[1]:.0f})"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--only", action="append", choices=ROWS)
    parser.add_argument("--home", default=".afterplay/policies")
    options = parser.parse_args()
    train, test = split(options.folder)
    print("| Policy | Training | Held out | Gain | Cold-Q | Feedback density | Memories | Training calls |")
    print("|---" * 8 + "|")
    for name in options.only or ROWS:
        run = await once(afterplay.learn_tasks, train, name, options.home, test=test, **SETTINGS | ROWS[name])
        last, result = run.training[-1], run.result
        cells = [
            name,
            percent(last.success, last.success_ci95),
            percent(result.score, result.score_ci95),
            gain(result).partition(", ")[2] if result.gain_ci95 else "",
            "" if last.cold_q is None else f"{last.cold_q:.0%}",
            "" if last.feedback_density is None else f"{last.feedback_density:.2f}",
            last.memories,
            sum(epoch.calls for epoch in run.training),
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    trio.run(main)

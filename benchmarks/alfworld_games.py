"""One ALFWorld game of each type, played to a win through a whole run, and replayed.

    python benchmarks/alfworld_games.py FOLDER      # needs the alfworld extra

The agent is a scripted endpoint that follows TextWorld's planner, so this tests mechanics, not a model.
"""

import sys
import tempfile

import textworld

import afterplay
from afterplay.adapters.tasks.alfworld_engine import load
from afterplay.adapters.tasks.loading import load_suite
from afterplay.testing import LoopbackEndpoint


def plan(task):
    return load(str(task.path), textworld.EnvInfos(extras=["walkthrough"])).reset()["extra.walkthrough"]


def main(folder):
    tasks = list({task.domain: task for task in load_suite(folder).tasks}.values())
    plans = {task.text: plan(task) for task in tasks}

    def respond(body, key):
        _, first, *later = (message["content"] for message in body["messages"])
        return next(steps for goal, steps in plans.items() if goal in first)[len(later) // 2]

    with tempfile.TemporaryDirectory() as home:
        with LoopbackEndpoint(respond) as endpoint:
            run = afterplay.blocking.evaluate_tasks(tasks, model="planner", base_url=endpoint.url, home=home)
        for domain, result in run.result.domains.items():
            print(domain, "won" if result.score else "LOST")
        print(
            f"{run.calls} moves;", "identical" if afterplay.blocking.replay(run.path).identical else "DIFFERS"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

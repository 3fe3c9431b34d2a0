"""Does a real model get better at Kuhn poker, and which part of the learning does it?

    .venv/bin/python benchmarks/learning.py [--game GAME ...] [--seeds N] [--model MODEL] [--home DIR]

For each seed: the default run, the same without situation notes, and the exported context on other deals.
The controls play the run's own held-out deals with no model. Runs already in the home folder are reused.
"""

import argparse
import json
import re
from random import Random
from statistics import fmean

import trio
from runs import gain, once, seconds

import afterplay

FRESH = 1000


class Control:
    """A fixed policy in a model's place, which reads the same prompt."""

    def __init__(self, name, choose):
        self.name, self.choose = name, choose

    async def complete(self, request, key):
        prompt = request.messages[-1].content
        moves = re.findall(r"\[\w+\]", prompt.partition("Legal moves:")[2])
        return afterplay.Reply(self.choose(moves[:2], moves[2:], Random(key))), afterplay.Usage(0, 0, 0.0)

    def cost_ceiling(self, request):
        return 0.0


# With no notes the table plays at random, so its baseline is the control for random play.
TABLE = Control("table", lambda legal, noted, rng: noted[0] if noted else rng.choice(legal))
BETTOR = Control("bettor", lambda legal, noted, rng: "[bet]" if "[bet]" in legal else "[call]")


async def measure(game, seed, model, home):
    name = f"{game}-{model.rpartition('/')[2].rpartition(':')[2]}-{seed}"
    learn, evaluate = afterplay.learn_game, afterplay.evaluate_game
    run = await once(learn, game, name, home, model=model, seed=seed)
    bare = await once(learn, game, f"{name}-no-notes", home, model=model, seed=seed, notes=False)
    context = json.loads(json.dumps(afterplay.export_context(run.path)))
    again = await once(
        evaluate, game, f"{name}-export", home, model=model, seed=FRESH + seed, context=context
    )
    table = await once(evaluate, game, f"{name}-table", home, model=TABLE, seed=seed, context=context)
    bettor = await once(evaluate, game, f"{name}-bettor", home, model=BETTOR, seed=seed)
    results = [each.result for each in (run, bare, again)]
    controls = [table.result.baseline, bettor.result.score, table.result.score]
    cells = [seed, *map(gain, results), *(f"{score:.0%}" for score in controls), f"{seconds(run):.0f}"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return [*(result.gain for result in results), *controls]


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", action="append")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--model", default="local")
    parser.add_argument("--home", default=".afterplay/learning")
    options = parser.parse_args()
    for game in options.game or ["KuhnPoker-v0", "kuhn"]:
        print(f"\n{game}, {options.model}\n")
        print(
            "| Seed | Default run | Without notes | Export, other deals | Random | Always bet | Table alone | Seconds |"
        )
        print("|---" * 8 + "|")
        rows = [await measure(game, seed, options.model, options.home) for seed in range(options.seeds)]
        means = [fmean(column) for column in zip(*rows, strict=True)]
        cells = [*(f"{100 * mean:+.1f}" for mean in means[:3]), *(f"{mean:.1%}" for mean in means[3:])]
        print("| Mean |", " | ".join(cells), "| |")


if __name__ == "__main__":
    trio.run(main)

"""Do the paper's five games run to their end, and replay?

.venv/bin/python benchmarks/five_games.py scripted    # the paper's full budget, over HTTP on loopback
.venv/bin/python benchmarks/five_games.py local       # a few games on the embedded model
"""

import sys
import tempfile
import time
from functools import partial

import afterplay
from afterplay.testing import LoopbackEndpoint, scripted_reply

GAMES = ("KuhnPoker-v0", "SimpleTak-v0", "Briscola-v0", "SimpleNegotiation-v0", "TwoDollar-v0")
FEW = {"generations": 2, "population": 2, "games": 2, "eval_games": 2}


def main(model):
    print(
        "| Game | Games | Voided | Forfeits | Illegal moves | Calls | Seconds | Replay |\n" + "|---" * 8 + "|"
    )
    with (
        tempfile.TemporaryDirectory() as home,
        LoopbackEndpoint(partial(scripted_reply, length=400)) as endpoint,
    ):
        paper = {"preset": "paper", "base_url": endpoint.url, "concurrency": 50}
        for game in GAMES:
            began = time.perf_counter()
            run = afterplay.blocking.learn_game(
                game, model=model, home=home, **paper if model == "scripted" else FEW
            )
            seconds = time.perf_counter() - began
            events = partial(afterplay.read_events, run.path)
            forfeits = sum(record.event.outcome.forfeit for record in events(types=["GameEnded"]))
            illegal = sum(not record.event.legal for record in events(types=["MovePlayed"]))
            replay = "identical" if afterplay.blocking.replay(run.path).identical else "DIFFERS"
            counts = (run.episodes, run.voided, forfeits, illegal, run.calls, round(seconds))
            print(f"| `{game}` |", " | ".join(f"{count:,}" for count in counts), f"| {replay} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

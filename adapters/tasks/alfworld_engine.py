"""One ALFWorld game, as a script that reads a line of JSON for each command and writes one for each state.

A game has a process to itself because TextWorld's planner keeps its state in C globals, swaps `sys.stdout`,
and holds the interpreter for seconds. It also walks through sets, whose order only PYTHONHASHSEED can fix.
"""

import importlib
import json
import os
import sys
from collections import Counter
from typing import Any


def readable_names(identifiers: list[str]) -> dict[str, str]:
    """ALFWorld's names: `mug_bar__minus_01_dot_2...` is `mug 2`, numbered from the last in sorted order."""
    seen: Counter[str] = Counter()
    names: dict[str, str] = {}
    for identifier in sorted(identifiers, reverse=True):
        kind, placed, _ = identifier.partition("_bar_")
        if placed:
            kind += "basin" * ("basin" in identifier)
            seen[kind] += 1
            names[identifier] = f"{kind} {seen[kind]}"
    return names


def load(path: str, wanted: object = None) -> Any:
    """The game, with readable names. `wanted` is TextWorld's `EnvInfos`."""
    game: Any = importlib.import_module("textworld.envs.pddl").PddlEnv(wanted)
    game.load(path)
    entities = game._entity_infos
    for identifier, name in readable_names(list(entities)).items():
        entities[identifier].name = name
    return game


def serve(path: str) -> None:
    # The planner prints, from C too.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    game = load(path)
    state = game.reset()
    while True:
        answer = {"text": state.feedback, "commands": state["admissible_commands"], "won": bool(state["won"])}
        print(json.dumps(answer), file=answers, flush=True)
        if not (line := sys.stdin.readline()):
            return
        state = game.step(json.loads(line))[0]


if __name__ == "__main__":
    serve(sys.argv[1])

"""A stand-in for a model in tests and benchmarks: it reads a prompt, and plays at random."""

import random
import re

_ACTION = re.compile(r"\[[^\[\]\n]+\](?: \$\d\.\d\d)?")
_LISTS = ("Legal moves: ", "Your available actions are: ", "Available Moves: ")
_TALK = ("That seems fair to me.", "I can do no better.", "Let us make a deal.", "I need this more than you.")
_RESOURCES = ("Wheat", "Wood", "Sheep", "Brick", "Ore")


def scripted_move(prompt: str, rng: random.Random) -> str:
    """A nearly always legal reply to a turn of `kuhn` or of one of MEMO's five games.

    `prompt` holds the turn's observation or its brief, and may end with a line of legal moves.
    """
    if "TWO DOLLAR" in prompt or "You have no offer." in prompt or "You are offered $" in prompt:
        return f"Say: {rng.choice(_TALK)}\n{_split_dollars(prompt, rng)}"
    if "Wheat" in prompt and "Brick" in prompt:
        return f"Say: {rng.choice(_TALK)}\n{_trade(prompt, rng)}"
    return rng.choice(_listed(prompt) or _implied(prompt) or ["[pass]"])


def _listed(prompt: str) -> list[str]:
    for heading in _LISTS:
        if (start := prompt.rfind(heading)) >= 0:
            return _ACTION.findall(prompt[start:].partition("\n")[0])
    return []


def _implied(prompt: str) -> list[str]:
    """The moves of a game whose text shows only the position."""
    if "Your hand:" in prompt:
        return [f"[play {n}]" for n in re.findall(r"(\d)\. \S+ \[", _after("Your hand:", prompt))]
    if "Your cards:" in prompt:
        return [f"[play {n}]" for n in re.findall(r"\((\d)\)", _after("Your cards:", prompt))]
    if "Board:\n" in prompt:
        return [f"[{n}]" for n in re.findall(r"\d+", _after("Board:\n", prompt).partition("\n\n")[0])]
    if "You hold " in prompt:
        return ["[call]", "[fold]"] if "Opponent bet." in prompt else ["[check]", "[bet]"]
    return []


def _split_dollars(prompt: str, rng: random.Random) -> str:
    if "=== ROUND" in prompt:
        offered = "CURRENT PROPOSAL" in _after("=== ROUND", prompt)
    else:
        offered = "You are offered $" in prompt
    if offered and rng.random() < 0.5:
        return rng.choice(("[Accept]", "[Accept]", "[Reject]"))
    # One role may not concede, so never ask for less than before.
    asked = re.findall(r"(?:Your action: .*\[Propose\]|You must ask for at least) \$(\d\.\d\d)", prompt)
    return f"[Propose] ${max([rng.randrange(8, 15) / 10, *map(float, asked)]):.2f}"


def _trade(prompt: str, rng: random.Random) -> str:
    if rng.random() < 0.4:
        return rng.choice(("[Accept]", "[Accept]", "[Deny]"))
    # Everyone starts with at least five of everything, so single units rarely run out.
    given, asked = rng.sample(_RESOURCES, 2)
    return f"[Offer: 1 {given} -> 1 {asked}]"


def _after(marker: str, prompt: str) -> str:
    return prompt.rpartition(marker)[2]

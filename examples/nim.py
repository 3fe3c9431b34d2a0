"""The smallest game of your own: `afterplay learn game examples/nim.py:Nim`."""

import random
import re

from afterplay import Move, Outcome, Step, Turn


class Nim:
    name = "nim"
    version = "1"

    def start(self, seed: int) -> "NimMatch":
        return NimMatch(random.Random(seed).randint(5, 12))


class NimMatch:
    def __init__(self, stones: int) -> None:
        self.stones = stones
        self.seat = 0
        self.story = f"Take 1, 2 or 3 stones, as [2]. Whoever takes the last wins. There are {stones}."

    def turn(self) -> Turn:
        moves = tuple(f"[{count}]" for count in (1, 2, 3) if count <= self.stones)
        return Turn(self.seat, self.transcript(self.seat), moves)

    def read(self, reply: str) -> Move:
        actions = re.findall(r"\[\d+\]", reply)
        return Move(actions[-1] if actions else "")

    def play(self, move: Move) -> Step:
        if move.action not in self.turn().moves:
            return Step(legal=False, outcome=Outcome(1 - self.seat, forfeit=True))
        self.stones -= int(move.action[1:-1])
        self.story += f"\nPlayer {self.seat} plays {move.action}, which leaves {self.stones}."
        if self.stones == 0:
            return Step(outcome=Outcome(self.seat))
        self.seat = 1 - self.seat
        return Step()

    def transcript(self, seat: int) -> str:
        return f"You are Player {seat}. {self.story}"

    def state(self) -> str:
        return f"{self.stones} {self.seat}"

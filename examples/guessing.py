"""The smallest multi-turn task of your own: `afterplay learn tasks examples/guessing.py:tasks`."""

import random
import re
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from afterplay import Feedback, Opening


class Guessing:
    def __init__(self, highest: int) -> None:
        self.id = f"up-to-{highest}"
        self.text = f"Find my number, from 1 to {highest}."
        self.secret = random.Random(highest).randint(1, highest)

    @asynccontextmanager
    async def start(self) -> AsyncGenerator["Guesses"]:
        yield Guesses(self)


class Guesses:
    def __init__(self, task: Guessing) -> None:
        self.opening = Opening("You have 5 guesses. Reply with one number at a time.", task.text)
        self.secret = task.secret
        self.left = 5

    async def step(self, reply: str) -> Feedback:
        self.left -= 1
        numbers = re.findall(r"\d{1,9}", reply)
        guess = numbers[-1] if numbers else ""
        if guess and int(guess) == self.secret:
            return Feedback(guess, reward=1.0)
        if self.left == 0:
            return Feedback(guess, reward=0.0)
        if not guess:
            return Feedback(guess, "Reply with a number.")
        return Feedback(guess, "Higher." if int(guess) < self.secret else "Lower.")


tasks = [Guessing(highest) for highest in range(10, 30)]

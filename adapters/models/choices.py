"""Sample from a grammar that is a list of choices, asking the model as little as possible.

A game asks the same question hundreds of times, and most tokens of each answer are forced. So the odds of
the next token are fetched once for each point at which the choices differ, and the draws are made here.
The result has exactly the distribution that llama.cpp's own sampling under the grammar would have.
"""

import json
import random
import re
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import lru_cache
from typing import NamedTuple

import anyio

_LITERAL = r'"(?:[^"\\\x00-\x1f]|\\["\\nrt])+"'
_LIST = re.compile(rf"\s*root *::= *{_LITERAL}(?: *\| *{_LITERAL})*\s*")


class Token(NamedTuple):
    id: int
    text: str
    probability: float


@lru_cache(maxsize=1024)
def choices_in(grammar: str) -> tuple[str, ...] | None:
    """The choices of `root ::= "a" | "b"`; None for any other grammar, which llama.cpp then samples itself."""
    if not _LIST.fullmatch(grammar):
        return None
    choices: list[str] = sorted({json.loads(literal) for literal in re.findall(_LITERAL, grammar)})
    # A token can end inside a character that is not ASCII, and "a" | "ab" needs the odds of stopping.
    if not all(map(str.isascii, choices)) or any(map(str.startswith, choices[1:], choices)):
        return None
    return tuple(choices)


def grammar_of(choices: list[str]) -> str:
    return "root ::= " + " | ".join(map(json.dumps, choices))


class Odds:
    """What is known so far about the answers to one prompt."""

    def __init__(self, choices: tuple[str, ...]) -> None:
        self.prompt = ""
        self.prompt_tokens: int | None = None
        self._choices = choices
        self._after: dict[tuple[int, ...], list[Token]] = {}
        self._asking = anyio.Lock()

    async def draw(
        self,
        key: str,
        ask: Callable[[tuple[int, ...], list[str]], Awaitable[list[Token]]],
        slots: anyio.Semaphore,
    ) -> tuple[str, int]:
        """A choice, and how many tokens it took. `ask(tokens, endings)` gives the odds after `tokens`."""
        chance = random.Random(key)
        path: tuple[int, ...] = ()
        text, possible = "", list(self._choices)
        async with self._asking, AsyncExitStack() as held:
            has_slot = False
            while len(possible) > 1:
                if path not in self._after:
                    # Kept to the end of the draw, or another prompt would push this one out of the engine.
                    if not has_slot:
                        await held.enter_async_context(slots)
                        has_slot = True
                    self._after[path] = await ask(path, [choice[len(text) :] for choice in possible])
                tokens = self._after[path]
                (token,) = chance.choices(tokens, [token.probability for token in tokens])
                path, text = (*path, token.id), text + token.text
                possible = [choice for choice in possible if choice.startswith(text)]
        return possible[0], len(path)

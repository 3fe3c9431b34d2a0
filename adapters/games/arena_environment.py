"""One TextArena environment, with a random generator of its own."""

import random
from collections.abc import Callable
from typing import Any

from .arena_source import generator

Message = tuple[int, str, Any]
"""The sender's seat or `GAME`, the text, and TextArena's `ObservationType`."""

GAME = -1


class Environment:
    """Runs a game, and undoes a step that raises."""

    def __init__(self, make: Callable[[], Any], seed: int) -> None:
        self._make = make
        self._seed = seed
        self._history: list[tuple[Callable[[Any, str], object], str]] = []
        self.mail: tuple[list[Message], list[Message]] = ([], [])
        """What the last step told each seat."""
        self._deal()

    def submit(self, text: str) -> str | None:
        """Play `text`, and return the game's complaint if it was illegal."""
        try:
            return self._apply(_step, text)
        except Exception:
            # The step may have changed half of the state, and only the moves can restore it.
            history, self._history = self._history, []
            self._deal()
            for change, earlier in history:
                self._apply(change, earlier)
            return self.refuse("The game could not make this move.")

    def refuse(self, reason: str) -> str | None:
        """Count an illegal move that the game would not notice by itself."""
        return self._apply(_refuse, reason)

    def _deal(self) -> None:
        self._random = random.Random(self._seed)
        token = generator.set(self._random)
        try:
            self.env: Any = self._make()
            self.env.reset(num_players=2, seed=self._seed)
            self._collect()
        finally:
            generator.reset(token)

    def _apply(self, change: Callable[[Any, str], object], text: str) -> str | None:
        self.env.state.complaint = None
        token = generator.set(self._random)
        try:
            change(self.env, text)
            self._collect()
        finally:
            generator.reset(token)
        self._history.append((change, text))
        return self.env.state.complaint

    def _collect(self) -> None:
        state = self.env.state
        if not state.done:
            # A game may add to the messages as it hands them over.
            seat, messages = self.env.get_observation()
            state.observations[seat] = messages
        self.mail = (state.observations[0], state.observations[1])
        state.observations = {0: [], 1: []}
        state.logs.clear()  # A second copy of every message, which only renderers read.


def _step(env: Any, text: str) -> None:
    env.step(text)


def _refuse(env: Any, reason: str) -> None:
    env.state.set_invalid_move(reason)
    env.state.step(rotate_player=False)

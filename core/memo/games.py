"""A game that has been played, as the learner reads it."""

from collections.abc import Iterator, Sequence

import msgspec

from ...events.base import Event
from ...events.games import GameEnded, GameScheduled, Move, MovePlayed, Outcome, Prefix


class Played(msgspec.Struct, frozen=True):
    scheduled: GameScheduled
    moves: tuple[MovePlayed, ...]
    """Those after the prefix."""
    outcome: Outcome | None
    """None if the game was voided."""

    @classmethod
    def of(cls, scheduled: GameScheduled, events: Sequence[Event]) -> "Played":
        moves = tuple(event for event in events if isinstance(event, MovePlayed))
        return cls(scheduled, moves, events[-1].outcome if isinstance(events[-1], GameEnded) else None)

    @property
    def opening(self) -> tuple[Move, ...]:
        return self.scheduled.prefix.moves if self.scheduled.prefix else ()

    def prefix(self, length: int) -> Prefix:
        """The game up to and including `length` of its own moves."""
        if not length:
            return self.scheduled.prefix or Prefix(self.scheduled.game, (), "")
        moves = self.opening + tuple(played.move for played in self.moves[:length])
        return Prefix(self.scheduled.game, moves, self.moves[length - 1].state)

    def credits(self) -> Iterator[tuple[int, MovePlayed, float]]:
        """Each legal move with its index and payoff: that of its hand, or else +1, 0 or -1 for the game."""
        if self.outcome is None:
            return
        winner = self.outcome.winner
        payoffs = (0.0, 0.0) if winner is None else (1.0, -1.0) if winner == 0 else (-1.0, 1.0)
        for index, played in reversed(list(enumerate(self.moves))):
            payoffs = played.payoffs or payoffs
            if played.legal:
                yield index, played, payoffs[played.seat]

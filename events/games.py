"""Games and their moves."""

from .base import Text, Value


class Move(Value, frozen=True, array_like=True):
    action: str
    """In the game's own syntax, such as `[bet]`, and in one canonical spelling."""
    talk: Text | None = None
    """What the player says aloud, in a game that has talk."""


class Outcome(Value, frozen=True):
    winner: int | None
    """The winning seat, or None for a draw."""
    forfeit: bool = False
    """The loser lost by illegal moves."""

"""What the runtime needs from a two-player, turn-based game."""

from typing import Protocol

import msgspec

from ..events.games import Move, Outcome


class Turn(msgspec.Struct, frozen=True):
    """What the player to move may know. Only `seat` and `observation` are required."""

    seat: int
    observation: str
    """The game's own text for this player: the rules, and all that the player has seen so far."""
    moves: tuple[str, ...] = ()
    """Every legal action, in the game's syntax. Beside a `grammar`, a spread of legal ones."""
    grammar: str | None = None
    """GBNF for a whole reply, where the legal ones are too many to list."""
    rules: str | None = None
    """The rules in a few lines, the same on every turn of this seat. Shown with `brief`."""
    brief: str | None = None
    """The present state in a few lines, without the legal moves. A small model sees it, not `observation`."""
    situation: str | None = None
    """A name for what matters here, as this player sees it. Equal names have equal legal moves."""


class Step(msgspec.Struct, frozen=True):
    """What a move did."""

    legal: bool = True
    payoffs: tuple[float, float] | None = None
    """Each seat's gain, if this move settled a hand. It credits the moves since the last one that did."""
    outcome: Outcome | None = None
    """Set when the game is over."""


class Match(Protocol):
    """One game in progress. It depends on its seed and its moves alone, however matches are interleaved."""

    def turn(self) -> Turn:
        """The next player's view. Asking changes nothing."""
        ...

    def read(self, reply: str) -> Move:
        """The last action in a model's reply (empty if it has none), and what the player says aloud."""
        ...

    def play(self, move: Move) -> Step:
        """Make the move for the player whose turn it is. Any move may come, an illegal one too."""
        ...

    def transcript(self, seat: int) -> str:
        """All that this seat has seen so far, and nothing that it has not."""
        ...

    def state(self) -> str:
        """The whole state, hidden parts included, as text that is equal in every process."""
        ...


class Game(Protocol):
    """A game to learn. It may also have `caveats`, sentences that its users should read."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str:
        """Change it whenever the same seed and moves would give another game or other text."""
        ...

    def start(self, seed: int) -> Match:
        """Deal a new game. `seed` is below 2**32."""
        ...

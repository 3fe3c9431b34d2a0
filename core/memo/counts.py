"""Payoffs counted per state and move: the source of situation notes and of strategic states."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ...events.base import Event
from ...events.memo import Note, NoteDropped, NoteSet
from .games import Played
from .replay_buffer import prefix_keys

_UNNAMED = "#"
"""Begins the name of a state that the game has no name for: it is then known by the actions before it."""


class Payoffs(NamedTuple):
    times: int = 0
    total: float = 0.0
    squares: float = 0.0

    @classmethod
    def merged(cls, parts: Iterable["Payoffs"]) -> "Payoffs":
        times, total, squares = 0, 0.0, 0.0
        for part in parts:  # not sum(), whose rounding differs between Python versions
            times, total, squares = times + part.times, total + part.total, squares + part.squares
        return cls(times, total, squares)

    @property
    def mean(self) -> float:
        return self.total / self.times

    @property
    def variance(self) -> float:
        return self.squares / self.times - self.mean**2


class Counts:
    """Both seats' moves count, each under the state as its own player saw it."""

    def __init__(self) -> None:
        self.states: dict[str, dict[str, Payoffs]] = {}

    def add(self, game: Played) -> None:
        for state, _, action, payoff in visits(game):
            moves = self.states.setdefault(state, {})
            times, total, squares = moves.get(action, (0, 0.0, 0.0))
            moves[action] = Payoffs(times + 1, total + payoff, squares + payoff * payoff)

    def situations(self) -> Iterator[tuple[str, dict[str, Payoffs]]]:
        return ((state, moves) for state, moves in self.states.items() if not state.startswith(_UNNAMED))


def visits(game: Played) -> Iterator[tuple[str, int, str, float]]:
    """For each legal move: the state, the move's index, its action and its payoff."""
    keys = prefix_keys(game) if any(played.situation is None for played in game.moves) else []
    for index, played, payoff in game.credits():
        yield played.situation or _UNNAMED + keys[index].hex(), index, played.move.action, payoff


def best_supported(moves: dict[str, Payoffs], least: int) -> str | None:
    """The move with the best mean, after drawing each mean towards the situation's by `least` games.

    There is none unless it has been made `least` times and some other move did worse.
    """
    overall = Payoffs.merged(moves.values()).mean
    worth = {move: round((p.total + least * overall) / (p.times + least), 6) for move, p in moves.items()}
    tried = [move for move in sorted(moves) if moves[move].times >= least]
    best = max(tried, key=lambda move: worth[move], default=None)
    return best if best is not None and worth[best] > round(overall, 6) else None


def revise_notes(notes: Mapping[str, Note], counts: Counts, ids: Iterator[str], least: int) -> list[Event]:
    """The events that bring the notes in line with the counts."""
    events: list[Event] = []
    for situation, moves in sorted(counts.situations()):
        old, action = notes.get(situation), best_supported(moves, least)
        if action is not None:
            payoffs = moves[action]
            note = Note(
                old.id if old else next(ids), situation, action, payoffs.times, round(payoffs.mean, 4)
            )
            if note != old:
                events.append(NoteSet(note))
        elif old and old.count:  # a note from a context file stands until the counts favour another move
            events.append(NoteDropped(old.id, situation))
    return events


class Strategic(NamedTuple):
    state: str
    overall: Payoffs
    moves: dict[str, Payoffs]
    game: Played
    position: int


def strategic_states(earlier: Counts, games: list[Played], least: int, number: int) -> list[Strategic]:
    """Of the states in `games` that have been seen `least` times in all, those whose payoffs vary most."""
    recent = Counts()
    examples: dict[str, tuple[Played, int]] = {}
    for game in games:
        recent.add(game)
        for state, index, _, _ in visits(game):
            examples[state] = game, index
    found: list[Strategic] = []
    for state, new in recent.states.items():
        old = earlier.states.get(state, {})
        moves = {m: Payoffs.merged([old.get(m, Payoffs()), new.get(m, Payoffs())]) for m in sorted(old | new)}
        overall = Payoffs.merged(moves.values())
        if overall.times >= least and overall.variance > 1e-9:
            found.append(Strategic(state, overall, moves, *examples[state]))
    found.sort(key=lambda each: (-round(each.overall.variance, 4), -each.overall.times, each.state))
    return found[:number]

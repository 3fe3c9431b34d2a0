"""A match of any TextArena game. A subclass adds what we know about one game."""

import enum
import re
from collections.abc import Callable
from typing import Any, ClassVar, cast

import msgspec

from ...core.game import Step, Turn
from ...events.games import Move, Outcome
from .arena_environment import GAME, Environment, Message
from .arena_view import FilteredView, View
from .replies import TALK_GRAMMAR, defuse, last_match, split_talk

MAX_MOVES = 2000
"""Some games can go on for ever. After this many moves they are drawn."""

# Not a speaker's tag that a reply quotes. A list may be nested after a colon, as in Tak's actions.
_BRACKETED = re.compile(r"\[(?!GAME\]|Player \d\])((?:: ?\[[^\[\]]{0,60}\]|[^\[\]]){1,200})\]")
_ANY_ACTION = r'action ::= "[" [^\[\]\n]{1,60} "]"' + "\n"

# Attributes that are no part of a position: TextArena's bookkeeping, and a large constant.
_NOT_STATE = ("state", "facts_data")


class Setup(msgspec.Struct, frozen=True):
    """What a TextArena id stands for."""

    make: Callable[[], Any]
    """Makes an environment without wrappers."""
    wrapper: Any
    """The observation wrapper's class, or None where the player sees every message."""
    kinds: Any
    """TextArena's `ObservationType`."""


class ArenaMatch:
    talk: ClassVar[bool] = False
    caveats: ClassVar[tuple[str, ...]] = ()
    syntax: ClassVar[re.Pattern[str]] = _BRACKETED
    no_action: ClassVar[str] = "Give one action in square brackets."

    def __init__(self, setup: Setup, seed: int) -> None:
        self._seed = seed
        self._kinds = setup.kinds
        self._environment = Environment(setup.make, seed)
        names = self.env.state.role_mapping
        self._views = [
            FilteredView(names, seat, setup.wrapper(None), setup.kinds) if setup.wrapper else View(names)
            for seat in (0, 1)
        ]
        self._played = 0
        self._strikes = [0, 0]
        self._complaints: list[str | None] = [None, None]
        self._said: list[str | None] = [None, None]
        self._outcome: Outcome | None = None
        self._deliver()

    @property
    def env(self) -> Any:
        return self._environment.env

    @property
    def game_state(self) -> Any:
        return self._environment.env.state.game_state

    def turn(self) -> Turn:
        seat: int = self.env.state.current_player_id
        return self._turn(seat, self._views[seat].observation())

    def read(self, reply: str) -> Move:
        rest, talk = split_talk(reply) if self.talk else (reply, None)
        return Move(self._action_in(rest), talk if self._may_talk() else None)

    def play(self, move: Move) -> Step:
        seat: int = self.env.state.current_player_id
        talking = self._may_talk()
        talk = defuse(move.talk) if talking else None
        if action := self._action_in(move.action):
            complaint = self._environment.submit(self._submission(seat, action, talk))
        else:
            complaint = self._environment.refuse(self.no_action)
        legal = complaint is None
        self._played += 1
        self._complaints[seat] = complaint
        self._strikes[seat] = 0 if legal else self._strikes[seat] + 1
        if legal and talking:
            self._said[seat] = talk
            if talk:
                self._pass_on(seat, talk)
        self._deliver()
        self._outcome = self._judge(seat)
        return Step(legal, self._payoffs() if legal else None, self._outcome)

    def transcript(self, seat: int) -> str:
        return self._views[seat].transcript

    def state(self) -> str:
        # The seed stands for the random generator, whose own state is 2.5 kB.
        state = self.env.state
        clock = f"{self._played} {state.turn} {state.current_player_id}"
        return f"{self._seed} {clock} {self._strikes} {self._outcome} {self._position()}"

    # What a subclass may replace.

    def _turn(self, seat: int, observation: str) -> Turn:
        return Turn(seat, observation, grammar=self._grammar(_ANY_ACTION))

    def _may_talk(self) -> bool:
        return self.talk

    def _spell(self, found: re.Match[str]) -> str:
        """The canonical spelling of a match of `syntax`."""
        return f"[{' '.join(found[1].split())}]"

    def _submission(self, seat: int, action: str, talk: str | None) -> str:
        return action

    def _pass_on(self, seat: int, talk: str) -> None:
        """Talk goes around the game, because many games and wrappers drop what players submit."""
        for messages in self._environment.mail:
            messages.insert(0, (GAME, f"Player {seat} says: {talk}", self._kinds.GAME_MESSAGE))

    def _payoffs(self) -> tuple[float, float] | None:
        """Called once after each legal move."""
        return None

    def _position(self) -> str:
        """The game's own state. Games keep it in `game_state`, in attributes, or in both."""
        attributes = {key: value for key, value in self.env.__dict__.items() if key not in _NOT_STATE}
        return _canonical([self.game_state, attributes])

    def _news(self, messages: list[Message]) -> list[Message]:
        """The messages that a seat should get."""
        return messages

    # What a subclass may use.

    def _brief(self, seat: int, position: str) -> str:
        if heard := self._said[1 - seat]:
            position = f'Opponent said: "{heard}"\n{position}'
        if complaint := self._complaints[seat]:
            position = f"Your last move was illegal: {complaint}\n{position}"
        return position

    def _grammar(self, action: str) -> str:
        """A whole reply, from GBNF that defines `action`."""
        return (
            f"root ::= say? action\n{action}{TALK_GRAMMAR}"
            if self._may_talk()
            else f"root ::= action\n{action}"
        )

    def _action_in(self, text: str) -> str:
        found = last_match(self.syntax, text)
        return self._spell(found) if found else ""

    def _deliver(self) -> None:
        for view, messages in zip(self._views, self._environment.mail, strict=True):
            view.receive(self._news(messages))

    def _judge(self, seat: int) -> Outcome | None:
        state = self.env.state
        if self._strikes[seat] > state.error_allowance:
            outcome, reason = Outcome(1 - seat, forfeit=True), f"Player {seat} forfeits by illegal moves."
        elif state.done:
            first, second = (state.rewards[0], state.rewards[1]) if state.rewards else (0, 0)
            winner = None if first == second else int(second > first)
            outcome = Outcome(winner, forfeit=bool(self._strikes[seat]) and self._forfeited(seat, winner))
            reason = state.game_info[seat].get("reason") or "The game is over."
        elif self._played >= MAX_MOVES:
            outcome, reason = Outcome(None), f"The game is drawn after {MAX_MOVES} moves."
        else:
            return None
        for view in self._views:
            view.receive([(GAME, reason, self._kinds.GAME_MESSAGE)])
        return outcome

    def _forfeited(self, seat: int, winner: int | None) -> bool:
        return winner == 1 - seat and self.env.state.game_info[seat]["invalid_move"]


def _canonical(value: object) -> str:
    """Like `repr`, but without addresses or the order of a set."""
    match value:
        case str() | int() | float() | None | enum.Enum():
            return repr(value)
        case dict():
            items = cast("dict[object, object]", value).items()
            return "{" + ",".join([f"{_canonical(key)}:{_canonical(each)}" for key, each in items]) + "}"
        case set() | frozenset():
            return "{" + ",".join(sorted(map(_canonical, cast("set[object]", value)))) + "}"
        case _ if hasattr(value, "__iter__"):
            return "[" + ",".join(map(_canonical, cast("list[object]", value))) + "]"
        case _:
            return type(value).__name__ + _canonical(getattr(value, "__dict__", None))

"""TextArena's TwoDollar."""

import functools
import re
from typing import Any

from ...core.game import Turn
from .arena_match import ArenaMatch

_TOTAL = 200
_SPREAD = (50, 80, 100, 120, 150, 180)


def with_sorted_roles(environment: Any) -> Any:
    """The game draws roles in the order that the file system lists them, and reads them for every match."""
    roles = dict(sorted(environment().available_roles.items()))

    class SortedRoles(environment):  # pyright: ignore[reportUntypedBaseClass]
        def _load_available_roles(self) -> dict[str, Any]:
            return roles

    return SortedRoles


class TwoDollarMatch(ArenaMatch):
    talk = True
    syntax = re.compile(
        r"\[\s*(?:(accept|reject)\s*\]|propose\b[\s:]{0,9}\]?[\s:*]{0,9}\$?\s?(\d{1,9}(?:\.\d+)?|\.\d+))",
        re.ASCII | re.IGNORECASE,
    )
    no_action = "Give [Propose] $X.XX, [Accept] or [Reject], outside the Say: line."
    caveats = (
        "The role that may concede one cent at a time is refused most one-cent concessions, "
        "through a rounding error.",
        "The role with a deadline gets nothing when its own proposal is accepted, however early.",
        "An illegal move in the last round ends the game without a deal.",
        "Nine of the 17 roles have instructions that the game does not enforce.",
    )

    def _turn(self, seat: int, observation: str) -> Turn:
        env = self.env
        role = env.player_roles[seat]
        condition = self._condition(seat)
        proposal = env.current_proposal
        answers: tuple[str, ...] = ()
        told = named = "no offer"
        if proposal["amount"] is not None and proposal["proposer"] != seat:
            answers = ("[Accept]", "[Reject]")
            share = _TOTAL - round(proposal["amount"] * 100)
            told = f"offered {_dollars(share)}"
            if share < round(role.get("threshold", 0) * 100):
                named = "offered too little"
            else:
                named = (
                    "offered half" if share == 100 else f"offered {'over' if share > 100 else 'under'} half"
                )
        brief = f"Round {env.state.turn + 1} of {env.max_rounds}. You {'are' if answers else 'have'} {told}."
        if floor := self._floor(seat):
            brief += f" You must ask for at least {_dollars(floor)}."
            named += f", unable to ask under {_dollars(floor)}"
        if "threshold" in role:
            named += f", needing ${role['threshold']:.2f}"
        elif seat in env.player_deadline:
            named += ", before the deadline" if env.state.turn < env.player_deadline[seat] else ", too late"
        asks = sorted({max(cents, floor) for cents in _SPREAD})
        return Turn(
            seat,
            observation,
            (*answers, *(f"[Propose] {_dollars(cents)}" for cents in asks)),
            self._grammar(_actions(answers, floor)),
            rules=(
                "Split $2.00. [Propose] $1.20 asks for $1.20 for yourself. [Accept] or [Reject] answers an "
                f"offer. The larger share wins; without a deal both get nothing.{condition}"
            ),
            brief=self._brief(seat, brief),
            situation=named,
        )

    def _condition(self, seat: int) -> str:
        """The part of the seat's secret role that the game enforces."""
        role = self.env.player_roles[seat]
        if "threshold" in role:
            return f" Secret: a share under ${role['threshold']:.2f} counts as nothing for you."
        if seat in self.env.player_deadline:
            return f" Secret: you get nothing unless you accept by round {self.env.player_deadline[seat]}."
        if role["name"] == "say_little":
            return f" Secret: you may say {role['behavioral_rules']['max_words_per_message']} words at most."
        if role["name"] == "high_tension":
            return " Secret: you may lower your demand by one cent at most."
        return ""

    def _floor(self, seat: int) -> int:
        """The fewest cents that the seat may ask for."""
        role, asked = self.env.player_roles[seat], self.env.player_proposal_history[seat]
        if role["name"] != "high_tension" or not asked:
            return 0
        cents = round(asked[-1] * 100)
        # In floats, as the game compares them.
        may_concede = asked[-1] - (cents - 1) / 100 <= role["behavioral_rules"]["max_concession"]
        return max(cents - may_concede, 0)

    def _spell(self, found: re.Match[str]) -> str:
        return f"[{found[1].title()}]" if found[1] else f"[Propose] ${float(found[2]):.2f}"

    def _submission(self, seat: int, action: str, talk: str | None) -> str:
        return f"{talk} {action}" if talk else action

    def _pass_on(self, seat: int, talk: str) -> None:
        """The game has done it, after counting the words."""

    def _position(self) -> str:
        env = self.env
        roles = [role["name"] for role in env.player_roles.values()]
        return f"{roles} {env.state.turn} {env.current_proposal} {env.player_proposal_history}"


def _dollars(cents: int) -> str:
    return f"${cents / 100:.2f}"


@functools.cache
def _actions(answers: tuple[str, ...], floor: int) -> str:
    """GBNF for an answer, or a proposal from `floor` cents up."""
    amounts = [
        f'"{dimes // 10}.{dimes % 10}" [{max(floor - dimes * 10, 0)}-9]'
        for dimes in range(floor // 10, _TOTAL // 10)
    ]
    choices = [*(f'"{answer}"' for answer in answers), '"[Propose] $" amount']
    amounts.append('"2.00"')
    return f"action ::= {' | '.join(choices)}\namount ::= {' | '.join(amounts)}\n"

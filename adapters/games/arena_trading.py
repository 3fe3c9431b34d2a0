"""TextArena's SimpleNegotiation."""

import re

from ...core.game import Turn
from .arena_match import ArenaMatch

_ITEM = re.compile(r"(\d{1,9})\s*([a-z]+)", re.ASCII | re.IGNORECASE)


class SimpleNegotiationMatch(ArenaMatch):
    talk = True
    syntax = re.compile(r"\[\s*(?:(accept|deny)\s*|offer\b:?([^\[\]]{0,200}))\]", re.ASCII | re.IGNORECASE)
    no_action = "Give [Accept], [Deny] or [Offer: 1 Wood -> 1 Ore], outside the Say: line."
    caveats = (
        "A denied offer stays open until another replaces it, and its own maker can accept it, "
        "which trades nothing and withdraws it.",
        "The game lasts one turn more than it says, so player 0 has both the first turn and the last.",
    )

    def _turn(self, seat: int, observation: str) -> Turn:
        state = self.game_state
        stock: dict[str, int] = state["player_resources"][seat]
        values: dict[str, int] = state["player_values"][seat]
        held = ", ".join(f"{count} {name} at {values[name]}" for name, count in stock.items())
        brief = f"Turn {self.env.state.turn + 1} of {self.env.max_turns + 1}. You have {held}."
        answers = ["[Deny]"]
        if (offer := state["current_offer"]) and offer["from_player"] != seat:
            offered, asked = offer["offered_resources"], offer["requested_resources"]
            brief += f"\nOpponent offers {_listed(offered)} for your {_listed(asked)}."
            if all(stock[name] >= count for name, count in asked.items()):
                answers.append("[Accept]")
        # One offer for each resource held, so that a random player still answers offers often.
        names = list(stock)
        offers = [
            f"[Offer: {min(stock[name], 2)} {name} -> 1 {names[(place + 1) % len(names)]}]"
            for place, name in enumerate(names)
            if stock[name]
        ]
        return Turn(
            seat,
            observation,
            (*answers, *offers),
            self._grammar(_actions(answers, stock)),
            rules=(
                "Trade resources. Each player values them differently, and the larger gain in value wins. "
                "[Offer: 2 Wood -> 1 Ore] gives Wood for Ore. [Accept] or [Deny] answers an offer."
            ),
            brief=self._brief(seat, brief),
        )

    def _spell(self, found: re.Match[str]) -> str:
        if found[1]:
            return f"[{found[1].title()}]"
        # Only quantities and names are kept: any other words in the brackets are the player's own.
        sides = [
            ", ".join(f"{int(count)} {name.title().rstrip('s')}" for count, name in _ITEM.findall(side))
            for side in found[2].replace("→", "->").split("->")
        ]
        return f"[Offer: {' -> '.join(sides) or '?'}]"

    def _position(self) -> str:
        state = self.game_state
        return f"{state['player_resources']} {state['player_values']} {state['current_offer']}"


def _listed(resources: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in resources.items())


def _actions(answers: list[str], stock: dict[str, int]) -> str:
    """GBNF for an answer, or an offer of one resource that the player has for another."""
    choices = [f'"{answer}"' for answer in answers]
    for name, count in stock.items():
        if count:
            others = " | ".join(f'"{other}"' for other in stock if other != name)
            choices.append(f'"[Offer: " ({_up_to(count)}) " {name} -> " asked " " ({others}) "]"')
    return f"action ::= {' | '.join(choices)}\nasked ::= {_up_to(25)}\n"


def _up_to(limit: int) -> str:
    """GBNF for the numbers from 1 to `limit`, or to 99."""
    tens, ones = divmod(min(limit, 99), 10)
    if not tens:
        return f"[1-{ones}]"
    return " | ".join(["[1-9]", *(f'"{ten}" [0-9]' for ten in range(1, tens)), f'"{tens}" [0-{ones}]'])

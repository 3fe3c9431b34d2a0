"""TextArena's Briscola."""

import re
from typing import Any

from ...core.game import Turn
from .arena_match import ArenaMatch, Setup

Card = dict[str, Any]

_RULES = (
    "Briscola. Cards rank A 3 K Q J 7 6 5 4 2. Points: A 11, 3 10, K 4, Q 3, J 2. The higher trump takes "
    "the trick, else the higher card of the suit led. Most points wins. [play 1] plays your first card."
)
# A small model's tokenizer spends several tokens on a suit's symbol, and one or two on its name.
_SUITS = {"♠": "spades", "♥": "hearts", "♦": "diamonds", "♣": "clubs"}


class BriscolaMatch(ArenaMatch):
    syntax = re.compile(r"\[\s*play\s*(\d{1,9})\s*\]", re.ASCII | re.IGNORECASE)
    no_action = "Use [play X], where X is the card's position in your hand."
    caveats = (
        "A tie at 60 points each is a win for player 0.",
        "The player who led a trick draws first, where the real rules let its winner draw first.",
    )

    def __init__(self, setup: Setup, seed: int) -> None:
        super().__init__(setup, seed)
        self._lead = 0  # Seat 0's points less seat 1's.

    def _turn(self, seat: int, observation: str) -> Turn:
        state = self.game_state
        hand: list[Card] = state["players"][seat]["hand"]
        led: Card | None = state["current_trick"][0][1] if state["current_trick"] else None
        points, trump = state["points_won"], state["trump_suit"]
        brief = (
            f"Trump: {_SUITS[trump]}. Points: you {points[seat]}, opponent {points[1 - seat]}.\n"
            f"Your cards: {', '.join(f'({place}) {_name(card)}' for place, card in enumerate(hand, 1))}.\n"
            + (f"Opponent led {_name(led)}." if led else "You lead.")
        )
        # A move names a place in the hand, so the situation has to say what kind of card is in each.
        kinds = ", ".join(_kind(card, led, trump) for card in hand)
        return Turn(
            seat,
            observation,
            tuple(f"[play {place}]" for place in range(1, len(hand) + 1)),
            rules=_RULES,
            brief=self._brief(seat, brief),
            situation=f"answering a {_worth(led)} card with {kinds}" if led else f"leading with {kinds}",
        )

    def _spell(self, found: re.Match[str]) -> str:
        return f"[play {int(found[1])}]"

    def _payoffs(self) -> tuple[float, float] | None:
        state = self.game_state
        if state["current_trick"]:
            return None
        gain = state["points_won"][0] - state["points_won"][1] - self._lead
        self._lead += gain
        return gain, -gain

    def _position(self) -> str:
        state = self.game_state
        trick = [card for _, card in state["current_trick"]]
        piles = (state["deck"], state["players"][0]["hand"], state["players"][1]["hand"], trick)
        cards = "|".join("".join([card["rank"] + card["suit"] for card in pile]) for pile in piles)
        return f"{cards} {state['trump_suit']} {state['trick_leader']} {state['points_won']}"


def _name(card: Card) -> str:
    return f"{card['rank']} of {_SUITS[card['suit']]}"


def _worth(card: Card) -> str:
    return "rich" if card["points"] >= 10 else "cheap"


def _kind(card: Card, led: Card | None, trump: str) -> str:
    if led is None:
        return f"{_worth(card)} {'trump' if card['suit'] == trump else 'plain'}"
    wins = card["power"] > led["power"] if card["suit"] == led["suit"] else card["suit"] == trump
    return f"{_worth(card)} {'winner' if wins else 'loser'}"

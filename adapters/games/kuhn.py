"""Kuhn poker, and the model for adding a game.

A `Game` deals matches. A `Match` holds one game in progress, and depends on nothing but its seed and
its moves, so that a log can play it again.
"""

import random
import re

from ...core.game import Step, Turn
from ...events.games import Move, Outcome
from .replies import last_match

HANDS = 3
CARDS = "JQK"
ACTION = re.compile(r"\[\s*(check|bet|call|fold)\s*\]", re.IGNORECASE | re.ASCII)

RULES = (
    "Kuhn poker. Cards rank J < Q < K; each player holds one and antes 1 chip. A bet or call costs 1 more. "
    f"The higher card wins the pot, unless its holder folds. Most chips after {HANDS} hands wins."
)

# The betting so far in a hand -> the legal moves, how to tell the player, and how to name the situation.
DECISIONS: dict[tuple[str, ...], tuple[tuple[str, ...], str, str]] = {
    (): (("[check]", "[bet]"), "You act first.", "first to act"),
    ("[check]",): (("[check]", "[bet]"), "Opponent checked.", "after opponent checked"),
    ("[bet]",): (("[call]", "[fold]"), "Opponent bet.", "after opponent bet"),
    ("[check]", "[bet]"): (("[call]", "[fold]"), "You checked. Opponent bet.", "after own check and a bet"),
}


class Kuhn:
    name = "kuhn"
    version = "1"

    def start(self, seed: int) -> "KuhnMatch":
        return KuhnMatch(seed)


class KuhnMatch:
    def __init__(self, seed: int) -> None:
        # A generator of its own: the global one is shared with every other match in flight.
        rng = random.Random(seed)
        self._deals = ["".join(rng.sample(CARDS, 2)) for _ in range(HANDS)]
        self._hand = 0
        self._betting: tuple[str, ...] = ()
        self._chips = 0  # Seat 0's gain, which is seat 1's loss.
        self._warned = False
        self._outcome: Outcome | None = None
        self._seen = [f"You are Player {seat}. {RULES}" for seat in (0, 1)]
        self._deal()

    @property
    def _seat(self) -> int:
        return (self._hand + len(self._betting)) % 2

    def turn(self) -> Turn:
        seat = self._seat
        card = self._deals[self._hand][seat]
        moves, told, named = DECISIONS[self._betting]
        complaint = "Your last move was illegal. " if self._warned else ""
        return Turn(
            seat=seat,
            observation=f"{self._seen[seat]}\nYour available actions are: {', '.join(moves)}",
            moves=moves,
            rules=RULES,
            # Both leave out the hand and the score, so that they recur: often enough to count, and to cache.
            brief=f"{complaint}You hold {card}. {told}",
            situation=f"holding {card}, {named}",
        )

    def read(self, reply: str) -> Move:
        found = last_match(ACTION, reply)
        return Move(f"[{found[1].lower()}]" if found else "")

    def play(self, move: Move) -> Step:
        seat = self._seat
        if move.action not in DECISIONS[self._betting][0]:
            return self._refuse(seat)
        self._warned = False
        self._announce(f"Player {seat}: {move.action}")
        betting = (*self._betting, move.action)
        if betting in DECISIONS:
            self._betting = betting
            return Step()
        gain = self._settle(seat, move.action)
        self._chips += gain
        self._betting = ()
        if self._hand + 1 < HANDS:
            self._hand += 1
            self._deal()
        else:
            self._finish(Outcome(None if self._chips == 0 else int(self._chips < 0)))
        return Step(payoffs=(gain, -gain), outcome=self._outcome)

    def transcript(self, seat: int) -> str:
        return self._seen[seat]

    def state(self) -> str:
        return f"{self._deals} {self._hand} {self._betting} {self._chips} {self._warned} {self._outcome}"

    def _deal(self) -> None:
        for seat, card in enumerate(self._deals[self._hand]):
            chips = -self._chips if seat else self._chips
            self._seen[seat] += f"\nHand {self._hand + 1}, chips {chips:+}. You hold {card}."

    def _settle(self, seat: int, action: str) -> int:
        """Seat 0's gain from the hand that `seat` has just closed."""
        cards = self._deals[self._hand]
        if action == "[fold]":
            winner, stake = 1 - seat, 1
        else:
            winner = int(CARDS.index(cards[1]) > CARDS.index(cards[0]))
            stake = 2 if action == "[call]" else 1
            self._announce(f"Player 0 shows {cards[0]}, Player 1 shows {cards[1]}.")
        self._announce(f"Player {winner} gains {stake}.")
        return -stake if winner else stake

    def _refuse(self, seat: int) -> Step:
        if self._warned:
            self._announce(f"Player {seat} forfeits by illegal moves.")
            self._finish(Outcome(1 - seat, forfeit=True))
        else:
            self._warned = True
            self._seen[seat] += "\nYour last move was illegal. Another in a row forfeits the game."
        return Step(legal=False, outcome=self._outcome)

    def _finish(self, outcome: Outcome) -> None:
        self._outcome = outcome
        self._announce("The game is a draw." if outcome.winner is None else f"Player {outcome.winner} wins.")

    def _announce(self, line: str) -> None:
        for seat in (0, 1):
            self._seen[seat] += f"\n{line}"

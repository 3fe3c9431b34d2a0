"""TextArena's KuhnPoker."""

import re

from ...core.game import Turn
from .arena_environment import Message
from .arena_match import ArenaMatch, Setup
from .kuhn import ACTION, CARDS, DECISIONS


class KuhnPokerMatch(ArenaMatch):
    syntax = ACTION
    no_action = "Action must be [check], [bet], [call] or [fold]."
    caveats = (
        "Bets and calls never reach the pot, so every hand is worth one chip and folding never pays; "
        "`kuhn` has the real rules.",
    )

    def __init__(self, setup: Setup, seed: int) -> None:
        super().__init__(setup, seed)
        self._hand = 1
        self._chips = 0  # Seat 0's gain, which is seat 1's loss.
        self._rules = (
            "Kuhn poker. Cards rank J < Q < K; each player holds one. The higher card wins the hand, "
            f"unless its holder folds. Most chips after {self.env.max_rounds} hands wins."
        )

    def _turn(self, seat: int, observation: str) -> Turn:
        state = self.game_state
        card = CARDS[state["player_cards"][seat]]
        opened = seat == state["starting_player"]
        if "call" in state["current_legal_action_tree"]:
            betting = ("[check]", "[bet]") if opened else ("[bet]",)
        else:
            betting = () if opened else ("[check]",)
        moves, told, named = DECISIONS[betting]
        brief = self._brief(seat, f"You hold {card}. {told}")
        return Turn(seat, observation, moves, None, self._rules, brief, f"holding {card}, {named}")

    def _spell(self, found: re.Match[str]) -> str:
        return f"[{found[1].lower()}]"

    def _payoffs(self) -> tuple[float, float] | None:
        state = self.game_state
        if state["current_round"] == self._hand:
            return None
        chips = state["player_chips"]
        gain = (chips[0] - chips[1]) // 2 - self._chips
        self._hand += 1
        self._chips += gain
        return gain, -gain

    def _position(self) -> str:
        state = self.game_state
        return (
            f"{state['player_cards']} {self._hand} {self._chips} {list(state['current_legal_action_tree'])}"
        )

    def _news(self, messages: list[Message]) -> list[Message]:
        # The game deals one more hand after the last, which a reader of the transcript would take for real.
        return messages[:-2] if self.game_state["current_round"] > self.env.max_rounds else messages

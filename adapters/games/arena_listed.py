"""TextArena games whose legal moves are printed, or never change."""

import re
from typing import ClassVar

from ...core.game import Turn
from .arena_match import ArenaMatch

_HEADINGS = ("\nAvailable Moves: ", "\nValid moves: ")


class ListedMatch(ArenaMatch):
    def _turn(self, seat: int, observation: str) -> Turn:
        moves = self._moves(seat)
        return Turn(seat, observation, moves) if moves else super()._turn(seat, observation)

    def _moves(self, seat: int) -> tuple[str, ...]:
        text = self.transcript(seat)
        start = max(map(text.rfind, _HEADINGS))
        return self._actions_in(text[start + 1 :].partition("\n")[0]) if start >= 0 else ()

    def _actions_in(self, text: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(found[0] for found in self.syntax.finditer(text)))

    def _spell(self, found: re.Match[str]) -> str:
        action = super()._spell(found)
        moves = self._moves(self.env.state.current_player_id)
        if action in moves:
            return action
        wanted = _bare(action)
        return next((move for move in moves if _bare(move) == wanted), action)


class SantoriniMatch(ListedMatch):
    def _moves(self, seat: int) -> tuple[str, ...]:
        # The text lists them only on the first turn.
        return self._actions_in(self.game_state["valid_moves"])


class _FixedMatch(ListedMatch):
    moves: ClassVar[tuple[str, ...]]

    def _moves(self, seat: int) -> tuple[str, ...]:
        return self.moves


class MatchingPenniesMatch(_FixedMatch):
    moves = ("[heads]", "[tails]")


class PigDiceMatch(_FixedMatch):
    moves = ("[roll]", "[hold]")


class RockPaperScissorsMatch(_FixedMatch):
    moves = ("[rock]", "[paper]", "[scissors]")


def _bare(action: str) -> str:
    return action.lower().replace(" ", "").replace(",", "")

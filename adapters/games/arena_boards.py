"""TextArena's small games of perfect information."""

import re

from ...core.game import Turn
from .arena_match import ArenaMatch


class _NumberedMatch(ArenaMatch):
    syntax = re.compile(r"\[\s*(\d{1,9})\s*\]", re.ASCII)
    no_action = "Give the number of a free cell in square brackets."

    def _spell(self, found: re.Match[str]) -> str:
        return f"[{int(found[1])}]"

    def _position(self) -> str:
        return repr(self.game_state)


class _GridMatch(_NumberedMatch):
    """Players take turns to mark a free cell of a square board, seat 0 with O."""

    def _grid_turn(self, seat: int, observation: str, goal: str, named_marks: int) -> Turn:
        size = len(self.game_state["board"])
        cells: list[str] = [cell for row in self.game_state["board"] for cell in row]
        own, other = "OX"[seat], "XO"[seat]
        shown = [cell or str(index) for index, cell in enumerate(cells)]
        board = "\n".join(" ".join(shown[start : start + size]) for start in range(0, len(cells), size))
        moves = tuple(f"[{index}]" for index, cell in enumerate(cells) if not cell)

        def held(mark: str) -> str:
            return " ".join(str(index) for index, cell in enumerate(cells) if cell == mark) or "nothing"

        recurs = len(cells) - len(moves) <= named_marks
        return Turn(
            seat,
            observation,
            moves,
            rules=f"You are {own}. Players take turns to mark a free, numbered cell. {goal}",
            brief=self._brief(seat, f"Board:\n{board}"),
            situation=f"holding {held(own)}, opponent holding {held(other)}" if recurs else None,
        )


class SimpleTakMatch(_GridMatch):
    def _turn(self, seat: int, observation: str) -> Turn:
        goal = "The first to join two opposite edges with a path of own marks wins. Diagonals do not join."
        return self._grid_turn(seat, observation, goal, named_marks=2)


class TicTacToeMatch(_GridMatch):
    def _turn(self, seat: int, observation: str) -> Turn:
        return self._grid_turn(seat, observation, "Three in a row, column or diagonal wins.", named_marks=9)


class ConnectFourMatch(_NumberedMatch):
    syntax = re.compile(r"\[\s*(?:col\s*)?(\d{1,9})\s*\]", re.ASCII | re.IGNORECASE)
    no_action = "Give a column as [col 0]."

    def _spell(self, found: re.Match[str]) -> str:
        return f"[col {int(found[1])}]"

    def _turn(self, seat: int, observation: str) -> Turn:
        board = self.game_state["board"]
        moves = tuple(f"[col {column}]" for column, cell in enumerate(board[0]) if cell == ".")
        if not self.env.is_open:
            return Turn(seat, observation, moves)
        rows = [map(str, range(len(board[0]))), *board]
        return Turn(
            seat,
            observation,
            moves,
            rules=f"You are {'XO'[seat]}. Take turns to drop a disc in a column. Four in a line wins.",
            brief=self._brief(seat, "\n".join(" ".join(row) for row in rows)),
        )


class NimMatch(_NumberedMatch):
    syntax = re.compile(r"\[\s*(\d{1,9})[\s,]+(\d{1,9})\s*\]", re.ASCII)
    no_action = "Give a pile and a quantity, as [0 1]."

    def _spell(self, found: re.Match[str]) -> str:
        return f"[{int(found[1])} {int(found[2])}]"

    def _turn(self, seat: int, observation: str) -> Turn:
        piles: list[int] = self.game_state["piles"]
        return Turn(
            seat,
            observation,
            tuple(f"[{pile} {taken}]" for pile, size in enumerate(piles) for taken in range(1, size + 1)),
            rules="Nim. [pile quantity] takes objects from one pile. Whoever takes the last object wins.",
            brief=self._brief(seat, " ".join(f"Pile {pile}: {size}." for pile, size in enumerate(piles))),
            situation=f"piles {' '.join(map(str, piles))}",
        )

"""What a statement must achieve."""

import hashlib
import math
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal

import msgspec

from .sql_database import Cell, Result, Rows


class RowsGoal(msgspec.Struct, frozen=True):
    """A query returns these rows."""

    rows: Rows
    sorted_by: Sequence[int] = ()
    """The columns whose values must come in the same order. Rows that tie on them may come in any."""

    def met_by(self, result: Result) -> bool:
        if not result.columns or len(result.rows) != len(self.rows):
            return False
        pairs = zip(sorted(result.rows, key=_rank), sorted(self.rows, key=_rank), strict=True)
        if not all(len(got) == len(want) and all(map(_same, got, want)) for got, want in pairs):
            return False
        pairs = zip(result.rows, self.rows, strict=True)
        return all(_same(got[column], want[column]) for got, want in pairs for column in self.sorted_by)


class TableGoal(msgspec.Struct, frozen=True):
    """A write leaves a table with this digest."""

    digest: str
    integers: Sequence[bool]
    """Whether each column is of an integer type."""

    def met_by(self, result: Result) -> bool:
        return table_digest(result.table, self.integers) == self.digest


def table_digest(rows: Rows, integers: Sequence[bool]) -> str:
    """LifelongAgentBench's: the MD5 of the sorted first five digits of each row's MD5, as MySQL prints rows."""
    printed = (
        ",".join(_stored(cell, whole) for cell, whole in zip(row, integers, strict=True) if cell is not None)
        for row in rows
    )
    # MySQL's GROUP_CONCAT stops at 1,024 characters.
    return _md5(",".join(sorted(_md5(row)[:5] for row in printed))[:1024])


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def _stored(cell: Cell, integer: bool) -> str:
    if integer and isinstance(cell, float) and math.isfinite(cell):
        # MySQL multiplies decimals exactly, and rounds what it puts in an integer column. SQLite does neither.
        return str(int(Decimal(f"{cell:.6f}").to_integral_value(ROUND_HALF_UP)))
    return str(cell)


def _same(got: Cell, want: Cell) -> bool:
    if isinstance(got, int | float) and isinstance(want, int | float):
        # MySQL gives averages to four decimal places.
        return abs(got - want) <= 1e-4
    return got == want


def _rank(row: Sequence[Cell]) -> list[tuple[float, str]]:
    return [(round(cell, 3), "") if isinstance(cell, int | float) else (0, repr(cell)) for cell in row]

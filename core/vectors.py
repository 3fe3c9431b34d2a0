"""Similarity search over vectors of signed bytes. Integer arithmetic gives every machine the same answer."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..events.romerl import Near
from .errors import UsageError

_CANDIDATES = 2048
"""Up to this many tasks the search is exact. Beyond, it scores this many whose signs agree most."""


def quantize(vector: Sequence[float]) -> str:
    """A quarter of the size, for an error of about 0.001 in a cosine."""
    values = np.asarray(vector, dtype=np.float64)
    scaled = np.rint(values * (127 / (np.abs(values).max() or 1.0)))
    return b64encode(scaled.astype(np.int8).tobytes()).decode()


def _signs(vectors: NDArray[np.int8]) -> NDArray[np.uint64]:
    """One row for each 64 dimensions, one column for each vector."""
    bits = np.packbits(vectors > 0, axis=1)
    padded = np.zeros((len(vectors), -(-bits.shape[1] // 8) * 8), np.uint8)
    padded[:, : bits.shape[1]] = bits
    return padded.view(np.uint64).T


class Vectors:
    """The tasks of one scope."""

    def __init__(self) -> None:
        self._tasks: list[str] = []
        self._rows: dict[str, int] = {}
        self._vectors: NDArray[np.int8] = np.zeros((0, 0), np.int8)
        self._signs: NDArray[np.uint64] = np.zeros((0, 0), np.uint64)

    def extend(self, tasks: Sequence[str], packed: Sequence[bytes]) -> None:
        """Add tasks that are not here yet."""
        vectors = np.frombuffer(b"".join(packed), np.int8).reshape(len(tasks), -1)
        signs, start = _signs(vectors), len(self._tasks)
        end = start + len(tasks)
        if end > len(self._vectors):
            before = self._vectors[:start], self._signs[:, :start]
            self._vectors = np.zeros((2 * end, vectors.shape[1]), np.int8)
            self._signs = np.zeros((len(signs), 2 * end), np.uint64)
            if start:
                self._vectors[:start], self._signs[:, :start] = before
        self._vectors[start:end], self._signs[:, start:end] = vectors, signs
        self._rows.update(zip(tasks, range(start, end), strict=True))
        self._tasks += tasks

    def put(self, task: str, packed: bytes | None) -> None:
        if (row := self._rows.pop(task, None)) is not None:
            moved, last = self._tasks.pop(), len(self._tasks)
            if row != last:
                self._tasks[row], self._rows[moved] = moved, row
                self._vectors[row], self._signs[:, row] = self._vectors[last], self._signs[:, last]
            self._vectors[last] = self._signs[:, last] = 0
        if packed is not None:
            self.extend([task], [packed])

    def search(self, vector: str, number: int) -> list[Near]:
        if not self._tasks:
            return []
        query = np.frombuffer(b64decode(vector), np.int8)
        if len(query) != self._vectors.shape[1]:
            sizes = f"{len(query)} dimensions, and the memory was made with {self._vectors.shape[1]}"
            raise UsageError(f"The embedder gives {sizes}. Use the model that it was made with.")
        rows = self._candidates(query)
        chosen, wide = self._vectors[rows].astype(np.int32), query.astype(np.int32)
        squares: Any = np.einsum("ij,ij->i", chosen, chosen)
        dots: Any = np.einsum("ij,j->i", chosen, wide)
        exact: NDArray[np.float64] = dots / np.sqrt(np.maximum(squares * float(wide @ wide), 1))
        cosines = exact.round(4)
        last = np.sort(cosines)[-min(number, len(rows))]
        best: list[int] = np.flatnonzero(cosines >= last).tolist()
        found = [Near(self._tasks[int(rows[at])], float(cosines[at])) for at in best]
        return sorted(found, key=lambda near: (-near.cosine, near.task))[:number]

    def _candidates(self, query: NDArray[np.int8]) -> NDArray[np.intp]:
        size = len(self._tasks)
        if size <= _CANDIDATES:
            return np.arange(size)
        distances = np.zeros(size, np.uint16)
        for words, (word,) in zip(self._signs, _signs(query[None]), strict=True):
            distances += np.bitwise_count(words[:size] ^ word)
        reach = np.searchsorted(np.bincount(distances).cumsum(), _CANDIDATES)
        return np.flatnonzero(distances <= reach)


class ArrayIndex:
    def __init__(self) -> None:
        self._scopes: dict[int, Vectors] = {}

    def put(self, scope: int, task: str, vector: str | None) -> None:
        self._scopes.setdefault(scope, Vectors()).put(task, None if vector is None else b64decode(vector))

    def search(self, scope: int, vector: str, number: int) -> list[Near]:
        return self._scopes[scope].search(vector, number) if scope in self._scopes else []

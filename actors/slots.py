"""A limit on the calls in flight that serves the most urgent waiter first."""

import heapq
from itertools import count

import anyio


class Slots:
    def __init__(self, total: int) -> None:
        self._free = total
        self._arrivals = count()
        self._waiting: list[tuple[tuple[int, int], int, anyio.Event]] = []

    async def acquire(self, urgency: tuple[int, int]) -> None:
        """Lower goes first. Waiters are only ever cancelled all together, with their run."""
        if self._free:
            self._free -= 1
            return
        turn = anyio.Event()
        heapq.heappush(self._waiting, (urgency, next(self._arrivals), turn))
        await turn.wait()

    def release(self) -> None:
        if self._waiting:
            heapq.heappop(self._waiting)[2].set()
        else:
            self._free += 1

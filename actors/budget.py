"""The caps on calls and cost. They hold with any number of calls in flight, and across crashes."""

import math

import anyio

from ..events.operations import SpendReserved
from .session import Session

_BLOCK = 16
"""Calls reserved beyond those in flight: the most that a crash can waste of a cap, beside them."""


class Budget:
    def __init__(self, session: Session) -> None:
        self._session = session
        caps = session.operations
        self._max_calls = math.inf if caps.max_calls is None else caps.max_calls
        self._max_cost = math.inf if caps.max_cost is None else caps.max_cost
        self._in_flight = 0
        self._held = 0.0
        self._reservation = 0
        self._settled: anyio.Event | None = None

    async def hold(self, ceiling: float) -> None:
        """Set aside room for one attempt that costs at most `ceiling`, durably, or stop the run."""
        session, spend = self._session, self._session.spend
        while True:
            session.check()
            calls = spend.attempts + self._in_flight + 1
            cost = spend.charged + self._held + ceiling
            if calls <= self._max_calls and cost <= self._max_cost:
                break
            if not self._in_flight:
                raise session.stop(self._refusal(calls, ceiling))
            # Those in flight will mostly cost less than was held for them.
            self._settled = self._settled or anyio.Event()
            await self._settled.wait()
        self._in_flight += 1
        self._held += ceiling
        if calls > spend.reserved.calls or cost > spend.reserved.cost:
            reserved = SpendReserved(
                int(min(calls + _BLOCK, self._max_calls)),
                min(max(cost + _BLOCK * ceiling, spend.reserved.cost), self._max_cost),
            )
            self._reservation = session.log(reserved)
        await session.writer.committed(self._reservation)

    def release(self, ceiling: float) -> None:
        """The caller records the attempt before it next awaits."""
        self._in_flight -= 1
        self._held = self._held - ceiling if self._in_flight else 0.0
        if self._settled:
            self._settled.set()
            self._settled = None

    def _refusal(self, calls: int, ceiling: float) -> str:
        if calls > self._max_calls:
            return f"The cap of {self._max_calls:,} calls is reached. Raise it with --max-calls."
        return (
            f"The cap of ${self._max_cost:g} is reached: ${self._session.spend.charged:.4f} is spent, and the"
            f" next call could cost ${ceiling:.4f}. Raise it with --max-cost."
        )

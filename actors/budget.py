"""The caps on calls and cost. They hold with any number of calls in flight, and across crashes."""

import math

import anyio

from ..events.operations import SpendReserved
from .session import Session

_BLOCK = 32
"""Calls reserved beyond those in flight: the most that a crash can waste of a cap, beside them."""
_BLOCK_SHARE = 0.02
"""The most of the cap on cost that a block takes."""


class Budget:
    def __init__(self, session: Session) -> None:
        self._session = session
        caps = session.operations
        self._max_calls = math.inf if caps.max_calls is None else caps.max_calls
        self._max_cost = math.inf if caps.max_cost is None else caps.max_cost
        self._in_flight = 0
        self._held = 0.0
        self._latest = 0
        self._durable = SpendReserved(0, 0.0)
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
        await self._reserve(calls, cost, ceiling)

    async def _reserve(self, calls: int, cost: float, ceiling: float) -> None:
        """Renew the reservation when it is half used, so that the next is durable before anyone needs it."""
        session = self._session

        step = min(ceiling, _BLOCK_SHARE * self._max_cost / _BLOCK)

        def reaching(more: int) -> SpendReserved:
            return SpendReserved(
                int(min(max(calls + more, session.spend.reserved.calls), self._max_calls)),
                min(max(cost + more * step, session.spend.reserved.cost), self._max_cost),
            )

        if not _covers(session.spend.reserved, reaching(_BLOCK // 2)):
            self._latest = session.log(reaching(_BLOCK))
        if not _covers(self._durable, SpendReserved(calls, cost)):
            latest = session.spend.reserved
            await session.writer.committed(self._latest)
            self._durable = latest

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
        spend = self._session.spend
        known = min(spend.cost or 0.0, spend.charged)
        doubt = spend.charged - known
        held = (
            f", up to ${doubt:.4f} more by calls of unknown cost (such as failed ones)"
            if doubt > 1e-6
            else ""
        )
        return (
            f"The cap of ${self._max_cost:g} is reached: ${known:.4f} is spent{held}, and the next call could"
            f" cost ${ceiling:.4f}. Raise it with --max-cost."
        )


def _covers(reserved: SpendReserved, needed: SpendReserved) -> bool:
    return reserved.calls >= needed.calls and reserved.cost >= needed.cost

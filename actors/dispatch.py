"""Gets a model call answered: within the slots and the caps, on one retry budget, backing off together."""

import logging
from collections.abc import Mapping
from functools import cache
from random import Random
from typing import Any, NamedTuple

import anyio
from msgspec.structs import replace

from ..core.model import AttemptFailed, Model
from ..events.base import storable
from ..events.calls import CallAnswered, Request, Usage
from ..events.operations import CallFailed
from .budget import Budget
from .session import Session
from .slots import Slots

_FIRST_WAIT = 0.1
_LONGEST_WAIT = 4.0
_LONGEST_RATE_LIMIT_WAIT = 20.0
_LONGEST_ASKED_WAIT = 300.0


class Call(NamedTuple):
    stream: str
    version: int
    key: str
    model: str
    request: Request


class Dispatcher:
    def __init__(self, session: Session, models: Mapping[str, Model]) -> None:
        self.slots = Slots(session.operations.concurrency)
        self._session = session
        self._models = models
        self._budget = Budget(session)
        self._quiet_until = dict.fromkeys(models, -float("inf"))
        self._jitter = Random()

    async def answer(self, call: Call) -> CallAnswered:
        """Or raise `Halted`. The caller holds a slot, and appends the event before it next awaits."""
        session, budget = self._session, self._session.operations.attempts
        spent = 0
        while True:
            while (quiet := self._quiet_until[call.model] - anyio.current_time()) > 0:
                await session.pause(quiet)
            try:
                answered = await self._attempt(call)
            except AttemptFailed as failure:
                # A closed port says more than a 500 does, so it uses the budget up twice as fast.
                spent += 2 if failure.kind == "unreachable" else 1
                if failure.kind in ("quota", "fatal"):
                    raise session.stop(str(failure)) from None
                if spent >= budget:
                    raise session.stop(f"Gave up on {call.model} after retries: {failure}") from None
                await self._back_off(call.model, failure, spent)
            else:
                session.waiting = None
                return answered

    async def _attempt(self, call: Call) -> CallAnswered:
        model = self._models[call.model]
        ceiling = model.cost_ceiling(call.request) or 0.0
        await self._budget.hold(ceiling)

        def charge(usage: Usage) -> float | None:
            return ceiling if usage.cost is None and ceiling else None

        def log(kind: str, message: str, usage: Usage) -> None:
            event = CallFailed(call.stream, call.version, call.model, kind, message, usage, charge(usage))
            self._session.log(event)

        try:
            reply, usage = await model.complete(call.request, call.key)
        except AttemptFailed as failure:
            self._session.waiting = str(failure)
            log(failure.kind, str(failure), failure.usage)
            _logger().info("call failed", model=call.model, stream=call.stream, reason=str(failure))
            raise
        except BaseException:
            log("abandoned", "The run was interrupted with this call in flight.", Usage())
            raise
        finally:
            self._budget.release(ceiling)
        reply = replace(reply, text=storable(reply.text))
        return CallAnswered(call.model, call.request, reply, usage, charge(usage))

    async def _back_off(self, model: str, failure: AttemptFailed, spent: int) -> None:
        if failure.kind == "adjusted":
            return
        limited = failure.kind == "rate_limit"
        wait = min(_FIRST_WAIT * 2 ** (spent - 1), _LONGEST_RATE_LIMIT_WAIT if limited else _LONGEST_WAIT)
        wait *= self._jitter.uniform(0.5, 1)
        if (asked := failure.retry_after) is not None:
            if asked > _LONGEST_ASKED_WAIT:
                raise self._session.stop(f"{model} asks for a wait of {asked / 60:.0f} minutes: {failure}")
            # A short wait that has already proved too short is no reason to burn the budget.
            wait = asked if spent <= 3 else max(asked, wait)
        if limited:
            self._quiet_until[model] = max(self._quiet_until[model], anyio.current_time() + wait)
        else:
            await self._session.pause(wait)


@cache
def _logger() -> Any:
    """Bound to the standard `afterplay` logger, so that the host's structlog settings stay its own."""
    import structlog

    renderer = structlog.processors.KeyValueRenderer(key_order=["event"])
    return structlog.wrap_logger(logging.getLogger("afterplay"), [renderer], structlog.stdlib.BoundLogger)

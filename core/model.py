"""What the runtime needs from a language model."""

from typing import Literal, Protocol

from ..events.calls import Reply, Request, Usage
from .errors import AfterplayError

Failure = Literal["transient", "rate_limit", "unreachable", "adjusted", "quota", "fatal"]


class AttemptFailed(AfterplayError):
    """One attempt brought no reply. The message is one sentence for the user, and never holds a key.

    transient    worth another try: a 5xx, a reset, a time-out, null content
    rate_limit   every call to this model should wait
    unreachable  nothing was sent, so nothing was spent
    adjusted     the server refused a parameter, which the model will now leave out: try again at once
    quota        the account is out of credit; the run stops
    fatal        a bad key, an unknown model or the like; the run stops

    `usage` is `Usage(0, 0, 0.0)` where the attempt was certainly free, and unknown where it may be billed.
    """

    def __init__(self, kind: Failure, message: str, usage: Usage, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind: Failure = kind
        self.usage = usage
        self.retry_after = retry_after


class Model(Protocol):
    """A language model. Retries, caps and recording are the runtime's work, not the model's."""

    @property
    def name(self) -> str: ...

    async def complete(self, request: Request, key: str) -> tuple[Reply, Usage]:
        """Make exactly one attempt, or raise `AttemptFailed`.

        `key` is 16 hex digits that identify the call: the same on every retry, and in every run of one seed.
        """
        ...

    def cost_ceiling(self, request: Request) -> float | None:
        """The most that one attempt can cost in US dollars, or None if the model has no known price."""
        ...

"""Every error that afterplay raises on purpose."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .summary import Summary


class AfterplayError(Exception):
    """An expected failure. Its message gives the cause and the next step."""


class UsageError(AfterplayError):
    """A setting, a file or the machine's set-up cannot be used as it is."""


class CheckFailed(AfterplayError):
    """A log is not what it should be. `stream` and `version` give the place, where there is one."""

    def __init__(self, message: str, stream: str | None = None, version: int | None = None) -> None:
        super().__init__(message)
        self.stream = stream
        self.version = version


class Damaged(CheckFailed):
    """The stored bytes are not the ones that were written."""


class Diverged(CheckFailed):
    """The actors, run again, did not do what the log says they did."""


class Stopped(AfterplayError):
    """A run stopped before its end, and can be resumed."""

    def __init__(self, message: str, summary: "Summary | None" = None) -> None:
        super().__init__(message)
        self.summary = summary

"""What a task or a skill needs from the place where model-written commands run."""

from typing import Protocol

import msgspec

from .errors import AfterplayError

MIB = 1 << 20


class Limits(msgspec.Struct, frozen=True):
    seconds: float = 20.0
    """For each command."""
    memory: int = 512 * MIB
    """Bytes, for all processes together."""
    processes: int = 128
    """Threads count too."""
    disk: int = 256 * MIB
    """Bytes, for all files written."""
    output: int = 16_384
    """Bytes kept of each command's output, half from its start and half from its end."""


class Result(msgspec.Struct, frozen=True):
    output: str
    """Standard output and standard error, as they interleaved. A note marks where any was left out."""
    status: int
    """The exit status, or 124 after a time-out."""
    timed_out: bool = False


class SandboxLost(AfterplayError):
    """The sandbox did not start, or has ended, and its files are gone."""


class Sandbox(Protocol):
    async def run(self, command: str, *, fresh: bool = False) -> Result:
        """Run a bash script with empty input. Cancelling this ends the sandbox.

        Files, background jobs, the working directory, variables and functions carry over between commands.
        A `fresh` command shares only the files and jobs, so nothing defined earlier can change its meaning.
        """
        ...

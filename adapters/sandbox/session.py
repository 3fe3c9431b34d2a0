"""Our end of the conversation with a sandbox's driver."""

import secrets
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream

from ...core.sandbox import Limits, Result, SandboxLost
from .driver import TIMED_OUT

# Linux passes no single environment variable of more than 128 KiB.
LONGEST_COMMAND = 120_000
# The driver keeps the time limit. This much later, it is itself stuck.
_PATIENCE = 60.0


class _Excerpt:
    """The start and the end of a stream, in bounded memory."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - self._limit) > 0:
            del self._kept[self._limit // 2 : self._limit // 2 + excess]
            self._dropped += excess

    def text(self) -> str:
        note = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        half = self._limit // 2
        return (self._kept[:half] + note + self._kept[half:]).decode(errors="replace")


class Session:
    def __init__(
        self,
        requests: ByteSendStream,
        answers: ByteReceiveStream,
        limits: Limits,
        audit: Callable[[], Awaitable[None]],
    ) -> None:
        self._requests = requests
        self._answers = answers
        self._limits = limits
        self._audit = audit
        self._turn = anyio.Lock()
        self._unread = b""

    async def run(self, command: str, *, fresh: bool = False) -> Result:
        script = command.encode(errors="replace")
        if b"\0" in script:
            return Result("The command was not run: it holds a NUL character.\n", 126)
        if len(script) > LONGEST_COMMAND:
            return Result(f"The command was not run: it is longer than {LONGEST_COMMAND} bytes.\n", 126)
        async with self._turn:
            try:
                with anyio.fail_after(self._limits.seconds + _PATIENCE):
                    result = await self._exchange(script, fresh)
                    await self._audit()
            except BaseException as error:
                # Half an exchange cannot be taken up again.
                with anyio.CancelScope(shield=True):
                    await self._requests.aclose()
                ended = anyio.EndOfStream | anyio.BrokenResourceError | anyio.ClosedResourceError | OSError
                if isinstance(error, ended):
                    raise SandboxLost("The sandbox has ended or stopped answering.") from error
                raise
        return result

    async def _exchange(self, script: bytes, fresh: bool) -> Result:
        marker = secrets.token_hex(16).encode()
        allowed = b"%d" % round(self._limits.seconds * 1e6)
        await self._requests.send(b"\0".join([marker, allowed, b"fresh" if fresh else b"kept", script, b""]))
        excerpt = _Excerpt(self._limits.output)
        trailer = len(marker) + len(TIMED_OUT)
        data = self._unread
        while (at := data.find(marker)) < 0 or len(data) < at + trailer:
            excerpt.add(data[:-trailer])
            data = data[-trailer:] + await self._answers.receive()
        excerpt.add(data[:at])
        status, self._unread = data[at + len(marker) : at + trailer], data[at + trailer :]
        if not status.isdigit():
            return Result(excerpt.text(), 124, timed_out=True)
        return Result(excerpt.text(), int(status))

"""Group commit: appending never waits, and one transaction makes durable all that is waiting."""

import sqlite3
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from anyio import to_thread

from ..core.concurrency import plain_task_group
from ..core.errors import Stopped
from ..events.base import Event
from . import codec
from .appender import Appender, EventRow
from .texts import Recent, TextPacker, TextRow

_LINGER = 0.012


class _Batch:
    def __init__(self) -> None:
        self.events: list[EventRow] = []
        self.texts: list[TextRow] = []
        self.hurried = 0
        self.wanted = anyio.Event()
        self.linger = anyio.CancelScope()
        self.done = anyio.Event()


class Writer:
    """Events reach the file in the order of `append`, so whatever survives a crash has all its causes.

    A commit costs as much CPU as a model call does. So it waits a moment for company, unless `quorum`
    callers in a hurry are already waiting for it.
    """

    def __init__(self, appender: Appender, quorum: int) -> None:
        self._appender, self._quorum = appender, quorum
        self._packer = TextPacker()
        self._thread = anyio.CapacityLimiter(1)  # not the host's pool, which may be exhausted
        self._filling = self._committing = _Batch()
        self._seq = self._taken = self._durable = appender.seq
        self.failure: sqlite3.Error | None = None

    def append(
        self, stream: str, version: int, events: Sequence[Event], cause: int | None, recent: Recent
    ) -> int:
        """Queue events for one commit, from `version` on. Returns the last one's `seq`."""
        batch = self._filling
        bodies = [
            codec.encode(event, lambda text: self._packer.pack(text, recent, batch.texts)) for event in events
        ]
        for offset, (event, body) in enumerate(zip(events, bodies, strict=True)):
            self._seq += 1
            batch.events.append((self._seq, stream, version + offset, type(event).__name__, cause, body))
        return self._seq

    async def committed(self, seq: int, *, hurry: bool = True) -> None:
        """Wait until the event `seq` is durable. Events that nobody waits for ride along with the next."""
        if seq > self._durable:
            batch = self._committing if seq <= self._taken else self._filling
            batch.wanted.set()
            batch.hurried += hurry
            if batch.hurried == self._quorum:
                batch.linger.cancel()
            await batch.done.wait()

    async def commit(self) -> None:
        """Commit what is queued. After a failure nothing more is written, or the log would have a hole."""
        batch = self._committing = self._filling
        self._filling, self._taken = _Batch(), self._seq
        if batch.events and not self.failure:
            try:
                with anyio.CancelScope(shield=True):
                    await to_thread.run_sync(
                        self._appender.commit, batch.events, batch.texts, limiter=self._thread
                    )
            except sqlite3.Error as error:
                self.failure = error
        if not self.failure:
            self._durable = self._taken
            batch.done.set()

    async def serve(self, dependants: anyio.CancelScope) -> None:
        while not self.failure:
            batch = self._filling
            await batch.wanted.wait()
            if batch.hurried < self._quorum:
                with batch.linger:
                    await anyio.sleep(_LINGER)
            await self.commit()
        dependants.cancel()


@asynccontextmanager
async def open_writer(path: Path, quorum: int = 1) -> AsyncGenerator[Writer]:
    """Whatever ends the block, all that was appended is committed. The caller holds the log's lock."""
    try:
        appender = await to_thread.run_sync(Appender, path)
    except sqlite3.Error as error:
        raise _cannot_write(path, error) from error
    writer = Writer(appender, quorum)
    try:
        async with plain_task_group() as tasks:
            tasks.start_soon(writer.serve, tasks.cancel_scope)
            yield writer
            tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await writer.commit()
            await to_thread.run_sync(appender.close)
    if writer.failure:
        raise _cannot_write(path, writer.failure) from writer.failure


def _cannot_write(path: Path, error: sqlite3.Error) -> Stopped:
    return Stopped(f"Could not write to {path}: {error}. All that was committed is safe.")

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


class _Batch:
    def __init__(self) -> None:
        self.events: list[EventRow] = []
        self.texts: list[TextRow] = []
        self.wanted = anyio.Event()
        self.done = anyio.Event()


class Writer:
    """Events reach the file in the order of `append`, so whatever survives a crash has all its causes."""

    def __init__(self, appender: Appender) -> None:
        self._appender = appender
        self._packer = TextPacker()
        self._thread = anyio.CapacityLimiter(1)  # not the host's pool, which may be exhausted
        self._filling = self._committing = _Batch()
        self._seq = self._taken = self._durable = appender.seq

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

    async def committed(self, seq: int) -> None:
        """Wait until the event `seq` is durable. Events that nobody waits for ride along with the next."""
        if seq > self._durable:
            batch = self._committing if seq <= self._taken else self._filling
            batch.wanted.set()
            await batch.done.wait()

    async def _commit(self) -> None:
        batch = self._committing = self._filling
        self._filling, self._taken = _Batch(), self._seq
        if batch.events:
            await to_thread.run_sync(self._appender.commit, batch.events, batch.texts, limiter=self._thread)
        self._durable = self._taken
        batch.done.set()

    async def _serve(self, scope: anyio.CancelScope, failures: list[sqlite3.Error]) -> None:
        try:
            while True:
                await self._filling.wanted.wait()
                with anyio.CancelScope(shield=True):
                    await self._commit()
        except sqlite3.Error as error:
            failures.append(error)
            scope.cancel()


@asynccontextmanager
async def open_writer(path: Path) -> AsyncGenerator[Writer]:
    """Whatever ends the block, all that was appended is committed. The caller holds the log's lock."""
    failures: list[sqlite3.Error] = []
    try:
        appender = await to_thread.run_sync(Appender, path)
    except sqlite3.Error as error:
        raise _cannot_write(path, error) from error
    writer = Writer(appender)
    try:
        async with plain_task_group() as tasks:
            tasks.start_soon(writer._serve, tasks.cancel_scope, failures)  # pyright: ignore[reportPrivateUsage]
            yield writer
            tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            try:
                if not failures:
                    await writer._commit()  # pyright: ignore[reportPrivateUsage]
            except sqlite3.Error as error:
                failures.append(error)
            await to_thread.run_sync(appender.close)
    if failures:
        raise _cannot_write(path, failures[0]) from failures[0]


def _cannot_write(path: Path, error: sqlite3.Error) -> Stopped:
    return Stopped(f"Could not write to {path}: {error}. All that was committed is safe.")

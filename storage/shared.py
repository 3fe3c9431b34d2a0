"""A log that several processes append to in turns, and from which words can be erased."""

import secrets
import sqlite3
from collections.abc import Collection
from pathlib import Path

import msgspec

from ..core.errors import UsageError
from ..events.base import Event
from ..events.operations import OPERATIONS, TextsErased
from . import codec, schema
from .appender import Appender, EventRow, Statement
from .reader import Reader
from .texts import Recent, TextPacker, TextRow, recent_texts


class SharedLog:
    """Every method needs the log's lock. A turn is `begin`, any appends, then `commit`."""

    def __init__(self, path: Path) -> None:
        self._appender = Appender(path)
        self.reader = Reader(path, self._appender.connection)
        self._events: list[EventRow] = []
        self._texts: list[TextRow] = []
        self._statements: list[Statement] = []
        self._lengths: dict[str, int] = {}
        self._packers: dict[int, tuple[TextPacker, Recent]] = {}
        self._keys: dict[int, bytes] = {}

    def begin(self) -> None:
        for draft in (self._events, self._texts, self._statements, self._lengths, self._packers, self._keys):
            draft.clear()
        self._appender.catch_up()
        self.reader.catch_up()

    def length(self, stream: str) -> int:
        if stream not in self._lengths:
            self._lengths[stream] = self.reader.length(stream)
        return self._lengths[stream]

    def key(self, scope: int) -> bytes:
        """The secret of a scope of texts, which is made on first use."""
        if scope not in self._keys:
            found = self.reader.connection.execute("SELECT key FROM scopes WHERE id = ?", (scope,)).fetchall()
            self._keys[scope] = found[0][0] if found else secrets.token_bytes(16)
            if not found:
                self._statements.append(("INSERT INTO scopes VALUES (?, ?)", (scope, self._keys[scope])))
        return self._keys[scope]

    def append(self, stream: str, event: Event, cause: int | None = None, scope: int = schema.PUBLIC) -> int:
        """The event's texts go in `scope`, and share nothing with those of any other."""

        def store(text: str) -> str:
            if scope not in self._packers:
                self._packers[scope] = TextPacker(scope, self.key(scope)), recent_texts()
            packer, recent = self._packers[scope]
            return packer.pack(text, recent, self._texts)

        body, seq = codec.encode(event, store), self._appender.seq + len(self._events) + 1
        self._lengths[stream] = version = self.length(stream) + 1
        self._events.append((seq, stream, version, type(event).__name__, cause, body))
        return seq

    def erase(self, scopes: Collection[int]) -> int:
        """Delete all texts of these scopes, and their keys, with the next commit. Returns how many."""
        listed = (msgspec.json.encode(list(scopes)).decode(),)
        among = "IN (SELECT value FROM json_each(?))"
        stored = self.reader.connection.execute(
            f"SELECT hash FROM texts WHERE scope {among}", listed
        ).fetchall()
        hashes = {name for (name,) in stored} | {name for name, scope, *_ in self._texts if scope in scopes}
        self.append(OPERATIONS, TextsErased(tuple(sorted(hashes))))
        self._statements += [
            ("DROP TRIGGER IF EXISTS texts_no_delete", ()),
            (f"DELETE FROM texts WHERE scope {among}", listed),
            (f"DELETE FROM scopes WHERE id {among}", listed),
            (schema.TEXTS_NO_DELETE, ()),
        ]
        return len(hashes)

    def commit(self) -> None:
        if self._events:
            self._appender.commit(self._events, self._texts, self._statements)
            self.reader.catch_up()

    def close(self) -> None:
        self._appender.close()


def scrub(connection: sqlite3.Connection, path: Path) -> None:
    """Leave no trace of deleted rows: not in free pages, not between cells, and not in the WAL."""
    connection.execute("VACUUM")
    ((busy, _, _),) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    if busy:
        raise UsageError(
            f"The words can no longer be recalled, but some program is reading {path}, and so keeps them in its"
            " WAL. Close that program, and erase again."
        )

"""Is a log still the bytes that were written?"""

from collections.abc import Iterator
from typing import Any

from ..core.errors import Damaged
from . import schema
from .codec import REFERENCE
from .reader import Reader

_RESTORE = "Restore the file from a copy."


def verify(reader: Reader, head: str | None = None) -> None:
    """Raise `Damaged` at the first event that is not intact.

    `head` is a hash that the log ended with at some time. If the log has been cut or rewritten, it is gone.
    """
    previous_factory = reader.connection.text_factory
    reader.connection.text_factory = _lenient
    try:
        _verify_events(reader, _text_health(reader), head)
        (report,) = reader.connection.execute("PRAGMA integrity_check(1)").fetchone()
    finally:
        reader.connection.text_factory = previous_factory
    if report != "ok":
        raise Damaged(f"SQLite finds {reader.path} damaged: {' '.join(report.split())}. {_RESTORE}")


def _lenient(stored: bytes) -> str:
    """A byte that is no longer UTF-8 should fail its own hash, not the query that reads it."""
    return stored.decode(errors="replace")


def _pages(reader: Reader, query: str) -> Iterator[Any]:
    after = -(2**63)
    while rows := reader.connection.execute(f"{query} > ? ORDER BY 1 LIMIT 1000", (after,)).fetchall():
        yield from rows
        after = rows[-1][0]


def _text_health(reader: Reader) -> dict[str, bool]:
    """For each stored text, whether it still has its hash."""
    keys = dict(reader.connection.execute("SELECT id, CAST(key AS BLOB) FROM scopes").fetchall())
    health: dict[str, bool] = {}
    for _, name, scope, base, keep, text in _pages(
        reader, "SELECT id, hash, scope, base, keep, text FROM texts WHERE id"
    ):
        try:
            start = reader.texts.fetch(base) if health.get(base) else ""
            intact = 0 <= keep <= len(start) and schema.text_hash(keys[scope], start[:keep] + text) == name
            health[name] = intact and (base is None or keep > 0)
        except (Damaged, KeyError, TypeError, AttributeError):
            health[name] = False
    return health


def _verify_events(reader: Reader, texts: dict[str, bool], head: str | None) -> None:
    previous, expected = "", 1
    for seq, stream, version, kind, cause, time, body, stored in _pages(
        reader, "SELECT seq, stream, version, type, cause, time, body, hash FROM events WHERE seq"
    ):
        if expected > reader.seq:
            break
        fault = None
        if seq != expected:
            fault = f"follows a gap: event {expected} is missing"
        elif schema.link(previous, seq, stream, version, kind, cause, time, body) != stored:
            fault = "has been changed"
        else:
            for name in REFERENCE.findall(body):
                if not texts.get(name) and not reader.texts.was_erased(name):
                    fault = (
                        f"has a text, {name}, that {'has been changed' if name in texts else 'is missing'}"
                    )
        if fault:
            place = f"Event {seq} (stream {stream}, version {version}) of {reader.path}"
            raise Damaged(f"{place} {fault}. {_RESTORE}", str(stream), version)
        previous, expected = stored, seq + 1
        if stored == head:
            head = None
    if head is not None:
        raise Damaged(f"No event of {reader.path} has the hash {head}: the log has been cut or rewritten.")

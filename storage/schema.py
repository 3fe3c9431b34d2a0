"""The tables of a log, and the two hashes that protect them."""

import hashlib
import sqlite3
from base64 import urlsafe_b64encode

APPLICATION_ID = 0x41465450  # "AFTP"
FORMAT = 1

PUBLIC = 0
"""The scope whose key is empty, so that equal texts have equal hashes in every file."""

TEXTS_NO_DELETE = """
CREATE TRIGGER texts_no_delete BEFORE DELETE ON texts BEGIN SELECT RAISE(ABORT, 'texts are immutable'); END;"""
_GUARDS = f"""
CREATE TRIGGER events_no_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'events are immutable'); END;
CREATE TRIGGER events_no_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'events are immutable'); END;
CREATE TRIGGER events_no_replace BEFORE INSERT ON events
WHEN NEW.seq BETWEEN 1 AND (SELECT max(seq) FROM events)
  OR EXISTS (SELECT 1 FROM events WHERE stream = NEW.stream AND version = NEW.version)
BEGIN SELECT RAISE(ABORT, 'events are immutable'); END;
CREATE TRIGGER texts_no_update BEFORE UPDATE ON texts BEGIN SELECT RAISE(ABORT, 'texts are immutable'); END;
{TEXTS_NO_DELETE}
CREATE TRIGGER texts_once BEFORE INSERT ON texts
WHEN EXISTS (SELECT 1 FROM texts WHERE hash = NEW.hash) OR EXISTS (SELECT 1 FROM texts WHERE id = NEW.id)
BEGIN SELECT RAISE(IGNORE); END;
"""

_WHOLE_TEXTS = """
WITH RECURSIVE whole(hash, text) AS (
  SELECT hash, text FROM texts WHERE base IS NULL
  UNION ALL
  SELECT texts.hash, substr(whole.text, 1, texts.keep) || texts.text
  FROM whole JOIN (SELECT * FROM texts LIMIT -1) AS texts ON texts.base = whole.hash
)
SELECT hash, text FROM whole
"""


def create(connection: sqlite3.Connection) -> None:
    from sqlite_utils import Database

    database = Database(connection, execute_plugins=False)
    events = database.create_table(
        "events",
        {
            "seq": int,
            "stream": str,
            "version": int,
            "type": str,
            "cause": int,
            "time": int,
            "body": str,
            "hash": str,
        },
        pk="seq",
        not_null=["stream", "version", "type", "time", "body", "hash"],
    )
    events.create_index(["stream", "version"], unique=True)
    texts = database.create_table(
        "texts",
        {"id": int, "hash": str, "scope": int, "base": str, "keep": int, "text": str},
        pk="id",
        not_null=["hash", "scope", "keep", "text"],
    )
    texts.create_index(["hash"], unique=True)
    database.create_table("scopes", {"id": int, "key": bytes}, pk="id").insert({"id": PUBLIC, "key": b""})
    database.create_view("whole_texts", _WHOLE_TEXTS)
    database.executescript(f"{_GUARDS} PRAGMA application_id={APPLICATION_ID}; PRAGMA user_version={FORMAT};")


def link(
    previous: str, seq: int, stream: str, version: int, kind: str, cause: int | None, time: int, body: str
) -> str:
    """The hash of an event: over the one before it, and every other column as stored."""
    line = f"{previous}\n{seq}\n{stream}\n{version}\n{kind}\n{'' if cause is None else cause}\n{time}\n{body}"
    return hashlib.sha256(line.encode()).hexdigest()


def text_hash(key: bytes, text: str) -> str:
    """A text's name in its scope: 120 bits as 20 characters. Without the key, a guess cannot be checked."""
    return urlsafe_b64encode(hashlib.sha256(key + text.encode()).digest()[:15]).decode()

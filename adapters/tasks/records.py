"""A row of a task file, and what its columns may be called."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec

from ...core.errors import UsageError
from ...events.base import storable

NAMES = {
    "task": ("task", "question", "input", "prompt", "problem", "instruction", "query"),
    "answer": (
        *("answer", "target", "expected", "reference", "output", "gold"),
        *(
            "finalanswer",
            "expectedanswer",
            "expectedoutput",
            "correctanswer",
            "referenceanswer",
            "groundtruth",
        ),
    ),
    "id": ("id", "taskid", "questionid"),
    "domain": ("domain", "category"),
    "files": ("files", "file", "filename", "attachment", "attachments"),
}


class Record(msgspec.Struct, frozen=True):
    place: str
    """Where it is, for messages: the file and the line."""
    fields: Mapping[str, Any]
    key: str | None = None
    """Its key, where the file is an object from id to record."""
    delimiter: str = ""
    """Of its file, if that is CSV."""

    def value(self, role: str) -> Any:
        """What the column with this role holds, under whichever of its names."""
        found = [name for name, value in self.fields.items() if role_of(name) == role and not is_blank(value)]
        # Beside `question`, a column `task` often holds the name of a benchmark, so there neither wins.
        if role != "task":
            found = [name for name in self.fields if plain_name(name) == role] or found
        if any(self.fields[name] != self.fields[found[0]] for name in found[1:]):
            names = " and ".join(f"`{name}`" for name in found)
            raise UsageError(f"{self.place}: {names} could each be the {role}. Rename or remove all but one.")
        return self.fields[found[0]] if found else None

    def text(self, role: str) -> str:
        value = self.value(role)
        if is_blank(value):
            return ""
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        if not isinstance(value, str | date | Decimal) and not hasattr(value, "__float__"):
            kind = type(value).__name__
            raise UsageError(
                f"{self.place}: the {role} is a {kind}. Write it as one piece of text or a number."
            )
        return clean(str(value))

    def fingerprint(self) -> str:
        return short_hash(json.dumps(self.fields, sort_keys=True, default=str))


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def plain_name(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def role_of(name: object) -> str | None:
    return _ROLES.get(plain_name(name))


def is_blank(value: object) -> bool:
    # NaN is what pandas writes for an empty cell.
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or (isinstance(value, str) and not value.strip())


def clean(text: str) -> str:
    """The same text, and so the same id, whichever program saved it."""
    text = unicodedata.normalize("NFC", storable(text)).replace("\0", "").replace("\r\n", "\n")
    # Between digits, a no-break space is a thousands mark.
    return re.sub(r"(?<!\d)\xa0|\xa0(?!\d{3}\b)", " ", text).strip()


_ROLES = {name: role for role, names in NAMES.items() for name in names}

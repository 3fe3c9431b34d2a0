"""Records from JSON and JSON Lines, each with the line on which it starts."""

import bisect
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from ...core.errors import UsageError
from ..files import read_text
from .records import Record, role_of

_SPACE = re.compile(r"[\s\ufeff]*")
_PUNCTUATION = re.compile(r"[\s,:]*")


def json_records(path: Path) -> list[Record]:
    return _Document(path).records()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs) and any(fields[key] != value for key, value in pairs):
        key = Counter(key for key, value in pairs if fields[key] != value).most_common(1)[0][0]
        raise ValueError(f"the key {key!r} appears twice, with different values")
    return fields


def _is_object(value: object) -> bool:
    return isinstance(value, dict)


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and any(map(_is_object, cast("list[object]", value)))


class _Document:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = read_text(path)
        self._newlines = [match.start() for match in re.finditer("\n", self._text)]
        # Unlike msgspec's, this decoder takes half an emoji, and tells where a value ends.
        self._decoder = json.JSONDecoder(object_pairs_hook=_object)

    def records(self) -> list[Record]:
        values = list(self._values())
        if len(values) != 1:
            return [self._record(at, value) for at, value in values]
        at, value = values[0]
        if self._text[at] == "[":
            return [self._record(*item) for item in self._members(at)]
        whole = self._record(at, value)
        if any(role_of(key) == "answer" or key == "instruction" for key in whole.fields):
            return [whole]
        members = list(self._members(at))
        entries = [
            (key, start, item) for (_, key), (start, item) in zip(members[::2], members[1::2], strict=True)
        ]
        if all(_is_object(item) for _, _, item in entries):
            return [self._record(start, item, key) for key, start, item in entries]
        lists = {key: start for key, start, item in entries if _is_list_of_objects(item)}
        if len(lists) > 1:
            raise UsageError(
                f"{whole.place}: there are several lists ({', '.join(lists)}). Save the tasks in a file of their own."
            )
        if not lists:
            return [whole]
        records = [self._record(*item) for item in self._members(*lists.values())]
        if "canary" in whole.fields:
            # BIG-Bench Hard is known by this, and has it once, outside its rows.
            return [Record(each.place, {**each.fields, "canary": ""}) for each in records]
        return records

    def _values(self) -> Iterator[tuple[int, Any]]:
        at = self._skip(_SPACE, 0)
        while at < len(self._text):
            try:
                value, end = self._decoder.raw_decode(self._text, at)
            except json.JSONDecodeError as error:
                # A line that was cut short is only noticed on the next one.
                one_a_line = self._path.suffix.lower() != ".json"
                place = self._place(at if one_a_line else error.pos)
                near = self._text[max(error.pos - 20, 0) : error.pos + 20]
                cause = error.msg.removesuffix(" at")
                raise UsageError(f"{place}: this is not valid JSON, near {near!r}: {cause}.") from None
            except (ValueError, RecursionError) as error:
                raise UsageError(f"{self._place(at)}: {error}.") from None
            yield at, value
            at = self._skip(_SPACE, end)

    def _members(self, start: int) -> Iterator[tuple[int, Any]]:
        """The items of the valid array at `start`, or the keys and values of the object there by turns."""
        at = self._skip(_SPACE, start + 1)
        while self._text[at] not in "]}":
            value, end = self._decoder.raw_decode(self._text, at)
            yield at, value
            at = self._skip(_PUNCTUATION, end)

    def _skip(self, pattern: re.Pattern[str], at: int) -> int:
        match = pattern.match(self._text, at)
        return match.end() if match else at

    def _place(self, at: int) -> str:
        return f"{self._path}, line {bisect.bisect_left(self._newlines, at) + 1}"

    def _record(self, at: int, value: Any, key: str | None = None) -> Record:
        if value is not None and not _is_object(value):
            raise UsageError(f"{self._place(at)}: a task must be an object with `task` and `answer`.")
        return Record(self._place(at), value or {}, key)

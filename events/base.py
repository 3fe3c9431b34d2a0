"""What every event is made of."""

from typing import Annotated, Any

import msgspec

Text = Annotated[str, msgspec.Meta(extra={"text": True})]
"""Free text: a plain string in code, stored once in the log's `texts` table."""

EVENT_TYPES: dict[str, type["Event"]] = {}


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """A part of an event. Defaults are not stored, so a field can be added, but its default never changed."""


class Event(Value, frozen=True):
    """An immutable fact. The class name is its type in the log."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        EVENT_TYPES[cls.__name__] = cls


def type_names(*kinds: type[Event]) -> list[str]:
    """The types in the log of these classes and their subclasses."""
    return [name for name, each in EVENT_TYPES.items() if issubclass(each, kinds)]


class Record(msgspec.Struct, frozen=True):
    """An event and its place in the log."""

    seq: int
    stream: str
    version: int
    """The position in its stream, from 1."""
    type: str
    cause: int | None
    """The `seq` of the event that this one reacts to."""
    time: int
    """Of the commit, in microseconds since 1970. Events share a time if and only if they share a commit."""
    event: Event


def storable(text: str) -> str:
    """`text` with any half of a surrogate pair, which UTF-8 cannot hold, turned into `?`."""
    return text if text.isascii() else text.encode(errors="replace").decode()

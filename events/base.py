"""What every event is made of."""

from typing import Annotated, Any, ClassVar

import msgspec

Text = Annotated[str, msgspec.Meta(extra={"text": True})]
"""Free text: a plain string in code, stored once in the log's `texts` table."""

EVENT_TYPES: dict[str, type["Event"]] = {}


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """A part of an event. Defaults are not stored, so a field can be added, but its default never changed."""


class Event(Value, frozen=True):
    """An immutable fact. The class name is its type in the log."""

    incidental: ClassVar[tuple[str, ...]] = ()
    """Fields that are no decision of the run, and so stay out of its digest."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        EVENT_TYPES[cls.__name__] = cls

"""Say in one sentence how two events differ."""

from itertools import zip_longest
from os.path import commonprefix
from typing import Any, cast

import msgspec

from ..events.base import storable


def difference(recorded: object, produced: object, path: str) -> str | None:
    """The first place where the two would be stored differently, or None if there is none."""
    if recorded == produced:
        return None
    return _first(msgspec.to_builtins(recorded), msgspec.to_builtins(produced), path)


def _first(old: Any, new: Any, path: str) -> str | None:
    if isinstance(old, dict) and isinstance(new, dict):
        old, new = cast(dict[str, Any], old), cast(dict[str, Any], new)
        parts = (_first(old.get(key), new.get(key), f"{path}.{key}") for key in old | new)
        return next(filter(None, parts), None)
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        pairs = zip_longest(cast(list[Any], old), cast(list[Any], new))
        return next(filter(None, (_first(a, b, f"{path}[{i}]") for i, (a, b) in enumerate(pairs))), None)
    if isinstance(old, str) and isinstance(new, str):
        new = storable(new)
        if old == new:
            return None
        start = max(len(commonprefix([old, new])) - 20, 0)  # noqa: RUF071
        old, new = (("..." if start else "") + text[start : start + 80] for text in (old, new))
    return None if old == new else f"{path} was {old!r:.120}, and is now {new!r:.120}"

"""The files that a question comes with. Small text files are shown to the model."""

import re
from pathlib import Path
from typing import Any, cast

from ...core.errors import UsageError
from ..files import read_text
from .records import Record, is_blank

MAX_BYTES = 20_000
# Known by name, so that a row can be left out even if its file was not downloaded.
_NOT_TEXT = re.compile(r"\.(pdf|docx?|xlsx?|pptx?|png|jpe?g|gif|webp|mp[34]|m4a|wav|mov|zip)$", re.IGNORECASE)


class NotSmallText(UsageError):
    """An attachment cannot be put in a prompt."""


def attachments(record: Record, folder: Path) -> str:
    """What follows the question in the observation."""
    return "".join(f"\n\nFile {name}:\n{_read(name, folder, record.place)}" for name in _names(record))


def _names(record: Record) -> list[str]:
    value: Any = record.value("files")
    if is_blank(value):
        return []
    names = re.split(r"[;\n]", value) if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(
        isinstance(name, str | Path) for name in cast("Any", names)
    ):
        raise UsageError(f"{record.place}: `files` must be a file name or a list of them.")
    return [str(name).strip().replace("\\", "/") for name in cast("Any", names) if str(name).strip()]


def _read(name: str, folder: Path, place: str) -> str:
    refusal = f"{place}: only UTF-8 text files of up to {MAX_BYTES:,} bytes can be attached, and {name} is"
    if _NOT_TEXT.search(name):
        raise NotSmallText(f"{refusal} not text.")
    try:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise UsageError(
                f"{place}: the attachment {name} is, or links to, a file outside {folder}. Copy it there."
            )
        if not path.is_file():
            raise UsageError(f"{place}: there is no file {name} in {folder}.")
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"{place}: cannot read the attachment {name!r}: {error}.") from None
    if path.stat().st_size > MAX_BYTES:
        raise NotSmallText(f"{refusal} larger.")
    try:
        return read_text(path).rstrip()
    except UsageError as error:
        raise NotSmallText(f"{refusal} not one. {error}") from None

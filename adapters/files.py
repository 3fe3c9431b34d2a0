"""The text files that users write."""

import os
import tomllib
from pathlib import Path
from typing import Any

from ..core.errors import UsageError


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}, line {line}, is not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:
        line = text.partition("\0")[0].count("\n") + 1
        raise UsageError(
            f"{path}, line {line}, holds a NUL byte. Remove it, or if this is UTF-16, save as UTF-8."
        )
    return text


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from error

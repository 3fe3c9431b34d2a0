"""Get an embedded model's GGUF file: from disk if it is there, and only otherwise from the Hub."""

import fcntl
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from ...core.errors import UsageError
from .hub import Progress, hub_file
from .sources import Source


def gguf_file(source: Source, progress: Progress) -> Path:
    if source.repository is None:
        return Path(source.file or "")
    if source.file is not None:
        return _fetch(source.repository, source.file, progress)
    target = converted_path(source.repository)
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.exists():
                _convert(source.repository, target, progress)
    return target


def converted_path(repository: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "afterplay" / "models" / f"{repository.replace('/', '--')}.Q8_0.gguf"


def _convert(repository: str, target: Path, progress: Progress) -> None:
    from .convert import check_convertible, convert

    def read(file: str) -> dict[str, Any]:
        return json.loads(_fetch(repository, file, progress).read_bytes())

    config, tokenizer, tokenizer_config = map(
        read, ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    if "chat_template" not in tokenizer_config:
        template = _fetch_if_there(repository, "chat_template.jinja", progress)
        tokenizer_config["chat_template"] = template and template.read_text("utf-8")
    check_convertible(repository, config, tokenizer, tokenizer_config)
    if whole := _fetch_if_there(repository, "model.safetensors", progress):
        shards = [whole]
    else:
        files: set[str] = set(read("model.safetensors.index.json")["weight_map"].values())
        shards = [_fetch(repository, file, progress) for file in sorted(files)]
    # One name will do under the lock, and the next try overwrites what a killed one left.
    unfinished = target.with_suffix(".part")
    try:
        report = partial(progress, f"Converting {repository}")
        convert(repository, config, tokenizer, tokenizer_config, shards, unfinished, report)
        with unfinished.open("rb") as written:
            os.fsync(written.fileno())
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


def _fetch(repository: str, file: str, progress: Progress) -> Path:
    if path := _fetch_if_there(repository, file, progress):
        return path
    raise UsageError(
        f"{repository} has no file {file}. Name one of its GGUF files, as local:OWNER/REPO/FILE.gguf."
    )


def _fetch_if_there(repository: str, file: str, progress: Progress) -> Path | None:
    return hub_file(repository, file, progress, "give a file that you have, as local:FILE.gguf")

"""Get an embedded model's GGUF file: from disk if it is there, and only otherwise from the Hub."""

import fcntl
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...core.errors import UsageError
from .sources import Source

Progress = Callable[[str, int, int], None]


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
    import huggingface_hub as hub
    from huggingface_hub.errors import RemoteEntryNotFoundError, RepositoryNotFoundError
    from huggingface_hub.utils.tqdm import tqdm

    # Left to itself, the library asks the Hub about a file that it already has.
    if isinstance(cached := hub.try_to_load_from_cache(repository, file), str):
        return Path(cached)

    class Bar(tqdm):
        def __init__(self, *, total: int | None = None, initial: int = 0, **_: Any) -> None:
            super().__init__(total=total, disable=True)  # pyright: ignore[reportUnknownMemberType]
            self._done, self._size = initial, total or 0

        def update(self, n: float | None = 1) -> None:
            self._done += int(n or 0)
            progress(f"Downloading {repository}/{file}", self._done, max(self._size, self._done))

        # Without these, a Xet download opens a second bar for the compressed bytes.
        def update_transfer(self, *_: object, **__: object) -> None: ...

        set_transfer_postfix_str = set_postfix_str = update_transfer  # pyright: ignore[reportAssignmentType]

    try:
        return Path(hub.hf_hub_download(repository, file, tqdm_class=Bar))  # pyright: ignore[reportUnknownMemberType]
    except RemoteEntryNotFoundError:
        return None
    except RepositoryNotFoundError:
        raise UsageError(
            f"There is no file {repository}/{file} here, and the Hugging Face Hub has no such repository, "
            "or none that you may read. Check the name; a gated model needs HF_TOKEN."
        ) from None
    except Exception as error:  # The library passes on the errors of whichever transport it used.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UsageError(
            f"Cannot download {repository}/{file} ({cause}). Check the network and the free disk space, "
            "or give a file that you have, as local:FILE.gguf."
        ) from None

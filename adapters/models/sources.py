"""What the name of an embedded model stands for."""

import re
from pathlib import Path

import msgspec

from ...core.errors import UsageError

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"


class Source(msgspec.Struct, frozen=True):
    """A GGUF file on disk, a GGUF file in a Hub repository, or a repository of safetensors to convert."""

    repository: str | None = None
    file: str | None = None


def source_of(name: str) -> Source:
    reference = DEFAULT_REPOSITORY if name == "local" else name.removeprefix("local:")
    on_hub = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?:/((?:\w[^/]*/)*[^/]+\.gguf))?", reference)
    path = Path(reference).expanduser() if reference.startswith("~/") else Path(reference)
    if path.is_file():
        try:
            with path.open("rb") as file:
                magic = file.read(4)
        except OSError as error:
            raise UsageError(f"Cannot read {path} ({error.strerror}). Check its permissions.") from None
        if magic != b"GGUF":
            raise UsageError(f"{path} is not a GGUF file. If it is a download, fetch it again.")
        return Source(file=str(path.resolve()))
    if on_hub and not on_hub[1].endswith(".gguf") and not (on_hub[2] and path.parent.is_dir()):
        return Source(on_hub[1], on_hub[2])
    if reference.endswith(".gguf"):
        raise UsageError(f"There is no file {path}. Check the path, or write local:OWNER/REPO/FILE.gguf.")
    raise UsageError(
        f"{name!r} names no model. Write local, local:FILE.gguf, "
        "local:OWNER/REPO/FILE.gguf or local:OWNER/REPO."
    )

"""Get a file from the Hugging Face Hub, and never ask about it again."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...core.errors import UsageError

Progress = Callable[[str, int, int], None]


def hub_file(repository: str, file: str, progress: Progress, otherwise: str) -> Path | None:
    """None if the repository has no such file. `otherwise` is what to advise when the download fails."""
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
            f"or {otherwise}."
        ) from None

"""Building the root file system for shell tasks."""

import fcntl
import subprocess
from collections.abc import Callable
from pathlib import Path

from ...core.errors import UsageError
from .choosing import find_backend


def prepare_root(on_line: Callable[[str], None] | None = None) -> Path:
    """Build the root unless it is there, and say where it is. Blocking; `on_line` gets the builder's output."""
    backend = find_backend()
    root = backend.root
    partial = root.with_name(f"{root.name}.partial")
    try:
        # Private, because a root holds set-user-id programs.
        root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (root.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (root.is_dir() and backend.is_prepared()):
                _remove(partial, root)
                partial.mkdir()
                try:
                    backend.build(partial, on_line or (lambda line: None))
                    partial.rename(root)
                finally:
                    _remove(partial)
    except OSError as error:
        raise UsageError(
            f"Cannot prepare the sandbox's root ({error}). Free some space, or set XDG_CACHE_HOME."
        ) from error
    return root


def _remove(*folders: Path) -> None:
    # shutil.rmtree stops at the empty folders that belong to the root's other users.
    subprocess.run(["/bin/rm", "-rf", "--", *folders], check=False)

"""The right to write to a log: an OS lock, which dies with its process.

It is held on a file of its own, since closing any descriptor of a database drops SQLite's locks on it.
"""

import fcntl
import os
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import UsageError


def _lock_file(log: Path) -> Path:
    return Path(f"{log.resolve()}-lock")


def _try(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def writing(log: Path) -> Generator[None]:
    path = _lock_file(log)
    # A few tries outlast a reader that is only asking `is_written`.
    for _ in range(5):
        with path.open("a") as file:
            # The holder before us deletes the file as it leaves; a lock on that one would exclude nobody.
            if _try(file.fileno(), fcntl.LOCK_EX) and os.fstat(file.fileno()).st_nlink:
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return
        time.sleep(0.004)
    raise UsageError(f"Another process is writing to {log}. Wait for it to end, or stop it.")


def is_written(log: Path) -> bool:
    try:
        with _lock_file(log).open() as file:
            return not _try(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False

"""Running the trusted programs that build a root file system."""

import subprocess
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from ...core.errors import UsageError


def run_reporting(
    name: str,
    command: Sequence[str],
    on_line: Callable[[str], None],
    *,
    folder: Path | None = None,
    source: IO[bytes] | None = None,
    sink: IO[bytes] | None = None,
) -> None:
    """Pass on the program's messages as they come. Its standard output counts as such, unless it has a `sink`."""
    last: deque[str] = deque(maxlen=5)
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=source or subprocess.DEVNULL,
        stdout=sink or subprocess.PIPE,
        stderr=subprocess.PIPE if sink else subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or process.stderr or ():
                last.append(line.rstrip())
                on_line(last[-1])
        except BaseException:
            process.terminate()
            raise
    if process.returncode:
        raise UsageError("\n".join([f"Cannot prepare the sandbox's root: {name} failed.", *last]))

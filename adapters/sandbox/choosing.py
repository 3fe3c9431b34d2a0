"""Which kind of sandbox this machine has."""

import os
import shutil
import sys
from functools import cache

from ...core.errors import UsageError
from .backend import Backend
from .containers import ContainerEngine

_ADVICE = (
    "Model-written commands run only in a sandbox, and there is none here. On Linux, install bubblewrap"
    " (`apt-get install bubblewrap uidmap`) and allow user namespaces; or install and start Docker or Podman."
)


def find_backend() -> Backend:
    """The first one that works. Blocking."""
    return _first_working(os.environ.get("PATH"))


@cache
def _first_working(path: str | None) -> Backend:
    faults: list[str] = []
    for name in ("bwrap", "docker", "podman"):
        if (program := shutil.which(name, path=path)) is None:
            continue
        if name != "bwrap":
            backend = ContainerEngine(program)
        elif sys.platform == "linux":
            from .bubblewrap import Bubblewrap

            backend = Bubblewrap(program)
        else:
            continue
        if (fault := backend.fault()) is None:
            return backend
        faults.append(f"{name} is installed, but does not work: {fault}")
    raise UsageError("\n".join([_ADVICE, *faults]))


def prepared_backend() -> Backend:
    backend = find_backend()
    if not backend.is_prepared():
        raise UsageError(
            "The sandbox's root file system is not prepared. Run `afterplay sandbox prepare` once."
        )
    return backend


def describe_sandbox() -> str:
    """One line on the sandbox that would be used. Without one, `UsageError` says how to get one."""
    backend = find_backend()
    if backend.is_prepared():
        return f"{backend.description}; the root for shell tasks is prepared"
    return f"{backend.description}; for shell tasks, run `afterplay sandbox prepare` first"

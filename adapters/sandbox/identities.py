"""Which of the host's user and group ids stand behind those of a sandbox."""

import os
import pwd
import shutil
from pathlib import Path
from typing import NamedTuple

# The first id inside, the first id outside, and how many.
Extent = tuple[int, int, int]

_IDS = 65_536
# Above the ranges that useradd and systemd hand out, and below 2**31, which some programs mishandle.
_UNCLAIMED = 0x7000_0000


class Identities(NamedTuple):
    users: list[Extent]
    groups: list[Extent]

    @property
    def many(self) -> bool:
        return all(sum(count for _, _, count in extents) > 1 for extents in self)


def find_identities() -> Identities:
    """The sandbox's root is never the host's: RLIMIT_NPROC would not bind it, and /proc/sys would obey it."""
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        users, groups = _spare("uid"), _spare("gid")
    else:
        users, groups = _delegated("uid", user), _delegated("gid", group)
    return Identities(users, groups) if users and groups else Identities([(0, user, 1)], [(0, group, 1)])


def _spare(kind: str) -> list[Extent]:
    """Root may use any id, but in a container only some exist."""
    rows = [line.split() for line in Path(f"/proc/self/{kind}_map").read_text().splitlines()]
    count, first = max((int(count), int(first)) for first, _, count in rows)
    end = first + count
    start = _UNCLAIMED if first <= _UNCLAIMED <= end - _IDS else max(first, 1, end - _IDS)
    return [(0, start, min(_IDS, end - start))] if end > start else []


def _delegated(kind: str, own: int) -> list[Extent]:
    try:
        names = {pwd.getpwuid(os.geteuid()).pw_name, str(os.geteuid())}
        rows = [line.split(":") for line in Path(f"/etc/sub{kind}").read_text().splitlines()]
    except (KeyError, OSError):
        return []
    starts = [int(row[1]) for row in rows if len(row) == 3 and row[0] in names and int(row[2]) >= _IDS - 1]
    return [(0, own, 1), (1, starts[0], _IDS - 1)] if starts and shutil.which(f"new{kind}map") else []

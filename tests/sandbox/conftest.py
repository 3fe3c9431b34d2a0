import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from afterplay.adapters.sandbox.preparing import prepare_root


@pytest.fixture(scope="session")
def only_bubblewrap(tmp_path_factory):
    """A PATH on which no real container engine can be found."""
    if sys.platform != "linux" or not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    folder = tmp_path_factory.mktemp("programs")
    for name in ("bwrap", "newuidmap", "newgidmap", "tar"):
        if program := shutil.which(name):
            (folder / name).symlink_to(program)
    return folder


@pytest.fixture
def bubblewrap(only_bubblewrap, monkeypatch):
    monkeypatch.setenv("PATH", str(only_bubblewrap))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a stand-in for a program on PATH."""
    folder = tmp_path / "stand-ins"
    folder.mkdir()

    def install(name, script):
        (folder / name).write_text(f"#!/bin/bash\nPATH=/usr/bin:/bin\n{script}")
        (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    return install


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "afterplay" / "sandbox"


@pytest.fixture(scope="session")
def small_root_archive(only_bubblewrap, tmp_path_factory):
    """A root file system of a few of the host's programs."""
    programs = [f"/usr/bin/{name}" for name in ("env", "cat", "rm", "chown", "stat", "head")] + ["/bin/bash"]
    linked = subprocess.run(["/usr/bin/ldd", *programs], capture_output=True, text=True, check=True).stdout
    archive = tmp_path_factory.mktemp("root") / "root.tar"
    with tarfile.open(archive, "w", dereference=True) as tar:
        for path in {*programs, *re.findall(r"(/\S+) \(0x", linked)}:
            tar.add(Path(path))
        # Destructive commands look for this first, so that they can touch no other root.
        tar.addfile(tarfile.TarInfo("small-root"))
    return archive


@pytest.fixture
def small_root(bubblewrap, install, empty_cache, small_root_archive):
    install("mmdebstrap", f"cat {small_root_archive}")
    return prepare_root()

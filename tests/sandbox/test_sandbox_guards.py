"""Each test would be harmless if its guard failed: it aims at its own files, and asks for little."""

import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import anyio
import pytest

from afterplay.adapters.sandbox import bubblewrap as backend
from afterplay.adapters.sandbox.choosing import find_backend
from afterplay.adapters.sandbox.driver import SPARE_PROCESSES
from afterplay.adapters.sandbox.opening import open_sandbox
from afterplay.core.sandbox import MIB, Limits

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("bubblewrap")]


def is_running(name):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes().startswith(name.encode()):
                return True
    return False


def detached(name):
    return (
        f"setsid bash -c 'exec -a {name} sleep 100' &\n"
        f"until grep -qs ^{name} /proc/[0-9]*/cmdline; do sleep 0.01; done"
    )


async def test_a_listener_on_the_host_is_out_of_reach():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with open_sandbox() as sandbox:
            result = await sandbox.run(f"echo hello > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}")
        assert "refused" in result.output
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_home_working_directory_and_variables_are_out_of_view(tmp_path, monkeypatch):
    (tmp_path / "key").write_text("hunter2")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SOME_API_KEY", "hunter2")
    monkeypatch.chdir(tmp_path)
    async with open_sandbox() as sandbox:
        result = await sandbox.run(f"cat key ~/key {tmp_path}/key /proc/[0-9]*/environ; env")
    assert "PATH=" in result.output and "hunter2" not in result.output


async def test_system_folders_are_read_only_and_private_ones_inside_them_are_hidden(monkeypatch):
    # Not under /tmp, which the sandbox's disk covers.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        system = Path(name)
        (system / "logs").mkdir()
        (system / "logs" / "run.db").touch()
        (system / "program").touch()
        system.chmod(0o777)
        monkeypatch.setattr(backend, "_SYSTEM", [*backend._SYSTEM, system])
        async with open_sandbox(hidden=[system / "logs"]) as sandbox:
            assert (await sandbox.run(f"cd {system}; find . -type f")).output == "./program\n"
            assert "Read-only" in (await sandbox.run("touch new")).output


async def test_the_disk_fills_at_its_limit_wherever_one_writes():
    async with open_sandbox(Limits(disk=2 * MIB)) as sandbox:
        for folder in ("", "/workspace", "/tmp", "/dev", "/dev/shm", "/run/shell"):
            assert (await sandbox.run(f"head -c 4M /dev/zero > {folder}/big")).status != 0, folder
            await sandbox.run(f"rm {folder}/big")
        assert "No space" in (await sandbox.run("touch {1..1000} 2>&1 | tail -1")).output
        assert (await sandbox.run("rm {1..9}; echo room > f")).status == 0


async def test_a_command_cannot_mount_a_disk_of_its_own():
    async with open_sandbox() as sandbox:
        assert (await sandbox.run("mkdir own && mount -t tmpfs -o size=1M tmpfs own")).status != 0
        assert (await sandbox.run("unshare --user true")).status != 0


async def test_processes_are_limited_even_for_root():
    fork = "perl -e 'for (1..40) { $child = fork // last; if (!$child) { sleep 60; exit } }'"
    async with open_sandbox(Limits(processes=12)) as sandbox:
        await sandbox.run(fork)
        assert 6 <= int((await sandbox.run("set -- /proc/[0-9]*; echo $#")).output) <= 12


async def test_changing_user_gains_no_processes():
    if not find_backend().changes_owners:
        pytest.skip("needs more than one user id")
    fork = "for (1..40) { $> = 0; $< = $_; $child = fork // last; $n++; if (!$child) { sleep 60; exit } } print $n"
    async with open_sandbox(Limits(processes=12)) as sandbox:
        assert 6 <= int((await sandbox.run(f"perl -e '{fork}'")).output) <= 12 + SPARE_PROCESSES


async def test_one_process_cannot_take_more_than_the_memory():
    async with open_sandbox(Limits(memory=32 * MIB)) as sandbox:
        assert (await sandbox.run("dd if=/dev/zero of=/dev/null bs=8M count=1")).status == 0
        assert (await sandbox.run("dd if=/dev/zero of=/dev/null bs=64M count=1")).status != 0


async def test_processes_cannot_take_more_than_the_memory_together():
    hold = "perl -e 'open F, q(/dev/zero); read F, $x, 20e6; sleep 15'"
    async with open_sandbox(Limits(memory=32 * MIB)) as sandbox:
        assert (await sandbox.run(f"{hold} & {hold} & wait -n")).status == 137


async def test_memory_that_no_process_holds_is_refused():
    async with open_sandbox() as sandbox:
        assert "not implemented" in (await sandbox.run("ipcmk --shmem 4096")).output


async def test_everything_dies_with_a_cancelled_sandbox():
    name = secrets.token_hex(8)
    with anyio.CancelScope() as scope:
        async with open_sandbox() as sandbox:
            await sandbox.run(detached(name))
            assert is_running(name)
            scope.cancel()
            await sandbox.run("sleep 30")
    assert not is_running(name)


def test_everything_dies_with_a_killed_caller_and_no_mount_is_left():
    name = secrets.token_hex(8)
    script = f"""
import anyio
from afterplay.adapters.sandbox.opening import open_sandbox
async def main():
    async with open_sandbox() as sandbox:
        await sandbox.run({detached(name)!r})
        print(flush=True)
        await sandbox.run("sleep 100")
anyio.run(main)
"""
    mounts = Path("/proc/self/mounts").read_text()
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as caller:
        caller.stdout.readline()
        was_running = is_running(name)
        caller.kill()
    assert was_running
    for _ in range(3000):
        if not is_running(name):
            break
        time.sleep(0.01)
    assert not is_running(name)
    assert Path("/proc/self/mounts").read_text() == mounts

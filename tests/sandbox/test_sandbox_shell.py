import anyio
import pytest

from afterplay.adapters.sandbox import opening
from afterplay.adapters.sandbox.opening import open_sandbox
from afterplay.core.sandbox import Limits, Result, SandboxLost

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("bubblewrap")]


async def test_files_folder_variables_and_functions_carry_over():
    async with open_sandbox() as sandbox:
        await sandbox.run(
            "mkdir 'a b'; cd 'a b'; echo kept > f; x=$'1\\n2'; list=(p q); hi() { echo hi; }; umask 077"
        )
        result = await sandbox.run('pwd; cat f; echo "$x" ${list[1]}; hi; umask')
    assert result == Result("/workspace/a b\nkept\n1\n2 q\nhi\n0077\n", 0)


async def test_a_fresh_command_shares_only_the_files():
    async with open_sandbox() as sandbox:
        await sandbox.run("echo kept > f; cat() { echo forged; }; export x=1; cd /tmp")
        assert (await sandbox.run("cat f; echo $x", fresh=True)).output == "kept\n\n"


async def test_no_command_ends_the_sandbox():
    commands = {
        "exit 3": 3,
        "cat; read line": 1,
        "echo 'unclosed": 2,
        "set -eu; false": 1,
        "exec true": 0,
        "exec >&- 2>&-": 0,
        "for signal in {1..31}; do kill -$signal $PPID; done; kill -9 $$": 137,
        "echo \0": 126,
        "echo \ud83d": 0,
        "#" * 200_000: 126,
    }
    async with open_sandbox() as sandbox:
        await sandbox.run("x=kept")
        for command, status in commands.items():
            assert (await sandbox.run(command)).status == status, command[:80]
            assert (await sandbox.run("echo $x")).output == "kept\n", command[:80]


async def test_a_command_that_runs_too_long_is_stopped_and_the_next_runs():
    async with open_sandbox(Limits(seconds=1)) as sandbox:
        result = await sandbox.run("echo begun; trap '' TERM; sleep 30; echo ended")
        assert result == Result("begun\n", 124, timed_out=True)
        assert "sleep" not in (await sandbox.run("cat /proc/[0-9]*/comm")).output


async def test_a_background_job_outlives_its_command():
    async with open_sandbox() as sandbox:
        await sandbox.run("sleep 60 & job=$!")
        assert (await sandbox.run("kill $job")).status == 0


async def test_output_is_bounded_text_with_its_start_and_end():
    async with open_sandbox(Limits(output=100)) as sandbox:
        output = (await sandbox.run(r"printf 'start\xff'; seq 200000; echo end > /dev/stderr")).output
    assert output.startswith("start\ufffd1\n") and output.endswith("200000\nend\n")
    assert "bytes left out" in output and len(output) < 140


async def test_cancelling_a_command_ends_the_sandbox():
    async with open_sandbox() as sandbox:
        with anyio.move_on_after(0.05):
            await sandbox.run("sleep 30")
        with pytest.raises(SandboxLost):
            await sandbox.run("true")


async def test_only_so_many_are_open_and_each_has_its_own_files(monkeypatch):
    monkeypatch.setattr(opening, "MOST_OPEN", 2)
    monkeypatch.setattr(opening, "_places", anyio.lowlevel.RunVar("places"))
    now, counts = set(), []

    async def use(name):
        async with open_sandbox() as sandbox:
            now.add(name)
            assert (await sandbox.run(f"touch {name}; ls")).output == f"{name}\n"
            counts.append(len(now))
            now.remove(name)

    async with anyio.create_task_group() as group:
        for name in "abcde":
            group.start_soon(use, name)
    assert len(counts) == 5 and max(counts) <= 2

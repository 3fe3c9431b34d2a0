import shutil

import pytest

from afterplay.adapters.sandbox.choosing import describe_sandbox
from afterplay.adapters.sandbox.opening import open_sandbox
from afterplay.adapters.sandbox.preparing import prepare_root
from afterplay.core.errors import UsageError
from afterplay.core.sandbox import MIB, Limits, SandboxLost

pytestmark = pytest.mark.anyio


@pytest.fixture
def no_programs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))


async def test_without_a_sandbox_nothing_runs_and_the_message_says_how_to_get_one(no_programs):
    with pytest.raises(UsageError, match="apt-get install bubblewrap"):
        describe_sandbox()
    with pytest.raises(UsageError, match="Docker or Podman"):
        async with open_sandbox():
            pass


def test_an_engine_that_does_not_run_is_named_with_its_complaint(no_programs, install):
    install("docker", "echo no daemon >&2; exit 1")
    with pytest.raises(UsageError, match="docker is installed, but does not work: no daemon"):
        describe_sandbox()


def test_the_root_is_built_once(bubblewrap, install, empty_cache, small_root_archive):
    install("mmdebstrap", f"echo building >&2; cat {small_root_archive}")
    assert "afterplay sandbox prepare" in describe_sandbox()
    lines = []
    assert prepare_root(lines.append) == prepare_root(lines.append)
    assert lines == ["building"]
    assert "is prepared" in describe_sandbox()


def test_a_failed_build_leaves_no_root(bubblewrap, install, empty_cache):
    install("mmdebstrap", "echo no mirror >&2; exit 1")
    with pytest.raises(UsageError, match="no mirror"):
        prepare_root()
    assert [path.name for path in empty_cache.iterdir()] == ["lock"]


async def test_changes_to_the_prepared_root_are_bounded_and_thrown_away(small_root):
    async with open_sandbox(Limits(disk=MIB), prepared=True) as sandbox:
        assert (await sandbox.run("[[ -e /small-root ]] && rm /usr/bin/cat && echo new > /new")).status == 0
        assert "No space" in (await sandbox.run("head -c 2M /dev/zero > /big")).output
    async with open_sandbox(prepared=True) as sandbox:
        assert (await sandbox.run("[[ -e /usr/bin/cat && ! -e /new ]]")).status == 0


@pytest.fixture(params=["docker", "podman"])
def engine(request, only_bubblewrap, no_programs, install, empty_cache, tmp_path):
    """A stand-in that notes its arguments, and runs a container's command under bubblewrap."""
    (tmp_path / "size").write_text("0")
    install(
        request.param,
        f"""
        cd {tmp_path}
        printf '%s\\n' "$@" > "$1.arguments"
        case $1 in
          image) [[ -e build.arguments ]];;
          container) cat size;;
          run)
            until [[ $1 == afterplay-sandbox:* ]]; do shift; done; shift
            exec {only_bubblewrap}/bwrap --unshare-all --as-pid-1 --die-with-parent --ro-bind /usr /usr \\
              --ro-bind /bin /bin --ro-bind /lib /lib --ro-bind-try /lib64 /lib64 --dev /dev --tmpfs /run/shell "$@";;
        esac
        """,
    )
    assert shutil.which("bwrap") is None
    return request.param


async def test_a_container_is_asked_for_without_network_mounts_or_privileges(engine, tmp_path):
    with pytest.raises(UsageError, match="afterplay sandbox prepare"):
        async with open_sandbox():
            pass
    prepare_root()
    assert describe_sandbox().startswith(engine)
    async with open_sandbox(Limits(memory=64 * MIB)) as sandbox:
        await sandbox.run("x=kept; exit 1")
        assert (await sandbox.run("echo $x")).output == "kept\n"
        (tmp_path / "size").write_text(str(1 << 40))
        with pytest.raises(SandboxLost, match="wrote more"):
            await sandbox.run("true")
    arguments = (tmp_path / "run.arguments").read_text().splitlines()
    assert {"--rm", "--network=none", "--cap-drop=ALL", "--read-only", f"--memory={64 * MIB}"} <= set(
        arguments
    )
    assert not [
        word for word in arguments if word.startswith(("-v", "--volume", "--mount", "--env", "--priv"))
    ]

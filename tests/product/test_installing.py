import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_install_runs_the_main_job_in_a_host_with_its_own_core(how, tmp_path, small_flags):
    uv = os.environ.get("AFTERPLAY_TEST_UV") or shutil.which("uv") or ROOT / ".uv/bin/uv"
    source, host, environment = tmp_path / "source", tmp_path / "host", tmp_path / "environment"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    )
    if how == "wheel":
        run(uv, "build", "--wheel", "--python", sys.executable, cwd=source)
        (requirement,) = (source / "dist").glob("*.whl")
    else:
        run("git", "init", cwd=source)
        run("git", "add", ".", cwd=source)
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "commit",
            "-m",
            ".",
            cwd=source,
        )
        requirement = f"git+{source.as_uri()}"
    (host / "core").mkdir(parents=True)
    (host / "core/__init__.py").write_text("HOST = True")
    (host / "locked.txt").write_text(
        run(uv, "export", "--frozen", "--no-hashes", "--no-emit-project", cwd=source)
    )
    run(uv, "venv", "--python", sys.executable, environment, cwd=host)
    run(uv, "pip", "install", "--python", environment, "--constraint", "locked.txt", requirement, cwd=host)
    shutil.rmtree(source)

    command = environment / "bin/afterplay"
    summary = json.loads(run(command, "learn", "game", "KuhnPoker-v0", *small_flags, "--json", cwd=host))
    code = f"import core, afterplay, trio; print(core.HOST, trio.run(afterplay.replay, {summary['run']!r}).identical)"
    assert run(environment / "bin/python", "-c", code, cwd=host) == "True True\n"


def test_the_scripts_work_from_any_folder_and_keep_it(tmp_path, small_flags, monkeypatch):
    monkeypatch.delenv("AFTERPLAY_HOME")
    run(ROOT / "tools/afterplay", "learn", "game", "kuhn", *small_flags, "--run-id", "here", cwd=tmp_path)
    assert (tmp_path / ".afterplay/here.db").exists()
    assert "identical" in run(ROOT / "tools/replay", "here", cwd=tmp_path)

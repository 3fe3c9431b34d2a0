import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import afterplay
from afterplay.testing import LoopbackEndpoint, scripted_reply
from afterplay.tools import cli as command_line

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

SMALL = {"generations": 2, "population": 3, "games": 6, "eval_games": 6, "reflect_games": 2, "merge_batch": 4}


@pytest.fixture(params=["trio", "asyncio"])
def anyio_backend(request):
    return request.param


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test is a new user, with a home folder of logs."""
    monkeypatch.setenv("AFTERPLAY_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("AFTERPLAY_API_KEY", raising=False)
    return tmp_path / "home"


@pytest.fixture
def endpoint():
    with LoopbackEndpoint(scripted_reply) as served:
        yield served


@pytest.fixture
def small(endpoint):
    """The settings of a small run against the test endpoint."""
    return SMALL | {"model": "scripted", "base_url": endpoint.url}


@pytest.fixture
def small_flags(small):
    return [f"--set={key}={value}" for key, value in small.items()]


@pytest.fixture
def learn(small):
    return lambda game="kuhn", **settings: afterplay.learn_game(game, **small | settings)


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Run a command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        status = command_line.run([str(argument) for argument in arguments])
        sys.stdout.flush()
        return Finished(status, *capfd.readouterr())

    return run


@pytest.fixture
def launch():
    """Start a command line in a process of its own."""
    children = []

    def start(*arguments):
        command = [Path(sys.executable).with_name("afterplay"), *map(str, arguments)]
        children.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()

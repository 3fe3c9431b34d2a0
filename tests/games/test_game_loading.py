"""From a name to a game."""

import subprocess
import sys
from pathlib import Path

import pytest

from afterplay.adapters.games.loading import load_game, names_code
from afterplay.core.errors import UsageError
from afterplay.events.games import Outcome

NIM = Path(__file__).parents[2] / "examples" / "nim.py"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def test_a_built_in_game_has_the_name_given():
    assert load_game("kuhn").name == "kuhn"
    game = load_game("KuhnPoker-v0-short-raw")
    assert game.name == "KuhnPoker-v0-short-raw"
    assert "0.7.4" in game.version


def test_only_a_users_game_names_code():
    assert [names_code(name) for name in ("kuhn", "Nim-v0", "a.b:C", "a/b.py:C")] == [
        False,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(("name", "nearest"), [("kuhnpoker", "KuhnPoker-v0"), ("Khun", "kuhn")])
def test_an_unknown_name_suggests_the_nearest(name, nearest):
    with pytest.raises(UsageError, match=f"Did you mean {nearest}"):
        load_game(name)


def test_the_example_game_plays_to_its_end(project):
    match = load_game(f"{NIM}:Nim").start(1)
    stones = match.stones
    steps = [match.play(match.read("not [3] but [1]")) for _ in range(stones)]
    assert steps[-1].outcome == Outcome(winner=(stones - 1) % 2)


@pytest.mark.parametrize("attribute", ["Nim", "instance", "factory"])
def test_a_module_in_the_current_directory_gives_a_class_an_instance_or_a_factory(project, attribute):
    source = f"{NIM.read_text()}\ninstance = Nim()\ndef factory(): return Nim()\n"
    (project / f"nim_as_{attribute}.py").write_text(source)
    assert load_game(f"nim_as_{attribute}:{attribute}").name == "nim"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no attribute 'Mine'"),
        ("def (", "SyntaxError"),
        ("class Mine: name = 'x'", r"lacks `version` \(a string\), `start\(\)`"),
        ("class Mine:\n name = version = 'x'\n def start(self, seed): return self", r"lacks `turn\(\)`"),
        ("class Mine:\n name = version = 'x'\n def start(self): pass", "cannot start a match"),
    ],
)
def test_a_broken_game_is_told_what_is_wrong(project, source, message):
    (project / "mine.py").write_text(source)
    with pytest.raises(UsageError, match=message):
        load_game("mine.py:Mine")


@pytest.mark.parametrize("name", ["absent.py:Game", "absent_module:Game", ":"])
def test_a_missing_module_is_a_usage_error(project, name):
    with pytest.raises(UsageError, match="Cannot load"):
        load_game(name)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("Wordle-v0", "two players"),
        ("SecretMafia-v0", "two players"),
        ("WordChains-v0", "NLTK"),
        ("Debate-v0", "online jury"),
        ("IteratedStagHunt-v0-randomized", "seed"),
        ("UsedCarNegotiation-v0", "lacks its files"),
    ],
)
def test_a_game_that_cannot_work_says_why(name, reason):
    with pytest.raises(UsageError, match=reason):
        load_game(name)


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="its syntax is valid here")
def test_a_game_in_newer_syntax_says_so():
    with pytest.raises(UsageError, match=r"Python 3\.12"):
        load_game("Checkers-v0")


def test_every_id_loads_or_is_refused_without_importing_textarena_or_nltk():
    script = """
import contextlib, sys
from afterplay.adapters.games.arena_catalog import arena_ids
from afterplay.adapters.games.loading import load_game
from afterplay.core.errors import UsageError

for name in arena_ids():
    with contextlib.suppress(UsageError):
        load_game(name)
print([name for name in sys.modules if name.partition(".")[0] in ("textarena", "nltk", "requests")])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "[]\n"

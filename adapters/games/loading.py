"""From a game's name to the game."""

import difflib
import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ...core.errors import UsageError
from ...core.game import Game
from .arena_catalog import arena_ids, load_arena_game
from .kuhn import Kuhn

_MATCH_METHODS = ("turn", "read", "play", "transcript", "state")


def names_code(name: str) -> bool:
    """Whether loading this game would import the user's code."""
    return ":" in name


def load_game(name: str) -> Game:
    """Load `kuhn`, a TextArena id, `module:name` or `path/to/file.py:name`."""
    if names_code(name):
        return _load_users_game(name)
    if name == Kuhn.name:
        return Kuhn()
    if name in arena_ids():
        return load_arena_game(name)
    known = {each.lower(): each for each in (Kuhn.name, *arena_ids())}
    nearest = [known[each] for each in difflib.get_close_matches(name.lower(), known, n=3)]
    hint = f" Did you mean {' or '.join(nearest)}?" if nearest else ""
    raise UsageError(
        f"There is no game {name!r}.{hint} A game is `kuhn`, a TextArena id such as `KuhnPoker-v0`, "
        "or your own as `module:name` or `path/to/file.py:name`."
    )


def _load_users_game(name: str) -> Game:
    source, _, attribute = name.rpartition(":")
    try:
        found = getattr(_import(source), attribute)
        game: Any = found() if _is_factory(found) else found
    except Exception as error:
        raise UsageError(f"Cannot load the game {name}: {type(error).__name__}: {error}") from error

    missing = [f"`{each}` (a string)" for each in ("name", "version") if not _has_text(game, each)]
    if missing := missing + _missing_methods(game, ("start",)):
        raise UsageError(f"{name} is not a game: it lacks {', '.join(missing)}.")
    try:
        match = game.start(0)
    except Exception as error:
        raise UsageError(f"{name} cannot start a match: {type(error).__name__}: {error}") from error
    if missing := _missing_methods(match, _MATCH_METHODS):
        raise UsageError(f"What {name} returns from `start` is not a match: it lacks {', '.join(missing)}.")
    return game


def _is_factory(thing: object) -> bool:
    return isinstance(thing, type) or (callable(thing) and not hasattr(thing, "start"))


def _has_text(thing: object, attribute: str) -> bool:
    return isinstance(getattr(thing, attribute, None), str)


def _missing_methods(thing: object, methods: tuple[str, ...]) -> list[str]:
    return [f"`{each}()`" for each in methods if not callable(getattr(thing, each, None))]


def _import(source: str) -> ModuleType:
    # A console script, unlike `python -m`, does not have the current directory on its path. It goes last,
    # so that a stray file there cannot stand in for a library that is imported later.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    if not source.endswith(".py"):
        return importlib.import_module(source)
    path = Path(source).expanduser().resolve()
    # Named after the whole path, so that a `random.py` or a second `game.py` replaces no other module.
    name = f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

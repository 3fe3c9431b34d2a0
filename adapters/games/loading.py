"""From a game's name to the game."""

import difflib
from typing import Any

from ...core.errors import UsageError
from ...core.game import Game
from ..imports import import_named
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
    try:
        found = import_named(name)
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

"""Which TextArena games can be played, and with which adapter."""

import copy
import importlib.metadata
from collections.abc import Collection
from typing import Any

from ...core.errors import UsageError
from .arena_boards import ConnectFourMatch, NimMatch, SimpleTakMatch, TicTacToeMatch
from .arena_briscola import BriscolaMatch
from .arena_kuhn import KuhnPokerMatch
from .arena_match import ArenaMatch, Setup
from .arena_source import arena_module
from .arena_trading import SimpleNegotiationMatch
from .arena_two_dollar import TwoDollarMatch, with_sorted_roles

REVISION = 1
"""Raise it whenever the same seed and moves would give another game or other text."""

# By the game's folder in TextArena. No other game is ever imported, since some download data as they load.
_MATCHES: dict[str, type[ArenaMatch]] = {
    "Briscola": BriscolaMatch,
    "ConnectFour": ConnectFourMatch,
    "KuhnPoker": KuhnPokerMatch,
    "Nim": NimMatch,
    "SimpleNegotiation": SimpleNegotiationMatch,
    "SimpleTak": SimpleTakMatch,
    "TicTacToe": TicTacToeMatch,
    "TwoDollar": TwoDollarMatch,
}

_REFUSALS: dict[str, str] = {}


class ArenaGame:
    def __init__(self, name: str, match: type[ArenaMatch], setup: Setup) -> None:
        self.name = name
        self.version = f"textarena {importlib.metadata.version('textarena')}, adapter {REVISION}"
        self.talk = match.talk
        self.caveats = match.caveats
        self._match = match
        self._setup = setup

    def start(self, seed: int) -> ArenaMatch:
        return self._match(self._setup, seed)


def arena_ids() -> Collection[str]:
    """Every id that TextArena registers, playable or not."""
    return _registry().keys()


def load_arena_game(name: str) -> ArenaGame:
    spec = _registry()[name]
    module, _, class_name = spec.entry_point.partition(":")
    folder = module.split(".")[2]
    if folder not in _MATCHES:
        raise _unplayable(name, _REFUSALS.get(folder, "it is not a game for two players"))
    environment = getattr(arena_module(module), class_name)
    if folder == "TwoDollar":
        environment = with_sorted_roles(environment)

    def make() -> Any:
        return environment(**copy.deepcopy(spec.kwargs))

    # Action wrappers add brackets or clip long text, and what we submit needs neither.
    core, wrappers = arena_module("textarena.core"), arena_module("textarena.wrappers")
    filters = [
        wrapper
        for wrapper in spec.default_wrappers or ()
        if issubclass(wrapper, core.ObservationWrapper) and wrapper is not wrappers.LLMObservationWrapper
    ]
    setup = Setup(make, filters[0] if filters else None, core.ObservationType)
    game = ArenaGame(name, _MATCHES[folder], setup)
    try:
        match = game.start(0)
        match.turn()
    except Exception as error:
        raise _unplayable(name, f"it fails as it starts ({type(error).__name__}: {error})") from error
    return game


def _registry() -> dict[str, Any]:
    arena_module("textarena.envs")
    return arena_module("textarena.envs.registration").ENV_REGISTRY


def _unplayable(name: str, reason: str) -> UsageError:
    return UsageError(f"TextArena's {name} cannot be played: {reason}. Try KuhnPoker-v0 or SimpleTak-v0.")

"""Which TextArena games can be played, and with which adapter."""

import copy
import importlib.metadata
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ...core.errors import UsageError
from . import arena_boards, arena_listed, arena_talking
from .arena_briscola import BriscolaMatch
from .arena_kuhn import KuhnPokerMatch
from .arena_match import ArenaMatch, Setup
from .arena_source import arena_module
from .arena_trading import SimpleNegotiationMatch
from .arena_two_dollar import TwoDollarMatch, with_sorted_roles

REVISION = 1
"""Raise it whenever the same seed and moves would give another game or other text."""

_PLAIN = """
    Alquerque Battleship Breakthrough Checkers Chess Chopsticks ColonelBlotto GameOfPureStrategy GermanWhist
    Golf HighSociety IndianPoker IteratedTwoThirdsAverage LiarsDice LinesOfAction MemoryGame Poker
    QuantumTicTacToe Snake Surround Tak UltimateTicTacToe
"""
_LISTED = "Crusade Othello ReverseTicTacToe SpiteAndMalice Stratego WildTicTacToe"

# By the game's folder in TextArena. No other game is ever imported, since some download data as they load.
_MATCHES: dict[str, type[ArenaMatch]] = {
    **dict.fromkeys(_PLAIN.split(), ArenaMatch),
    **dict.fromkeys(_LISTED.split(), arena_listed.ListedMatch),
    "Briscola": BriscolaMatch,
    "ConnectFour": arena_boards.ConnectFourMatch,
    "IteratedMatchingPennies": arena_listed.MatchingPenniesMatch,
    "IteratedPrisonersDilemma": arena_talking.PrisonersDilemmaMatch,
    "IteratedRockPaperScissors": arena_listed.RockPaperScissorsMatch,
    "IteratedStagHunt": arena_talking.StagHuntMatch,
    "IteratedUltimatumGame": arena_talking.BargainingMatch,
    "KuhnPoker": KuhnPokerMatch,
    "NewRecruit": arena_talking.NewRecruitMatch,
    "Nim": arena_boards.NimMatch,
    "PigDice": arena_listed.PigDiceMatch,
    "Santorini": arena_listed.SantoriniMatch,
    "SimpleBlindAuction": arena_talking.BlindAuctionMatch,
    "SimpleNegotiation": SimpleNegotiationMatch,
    "SimpleTak": arena_boards.SimpleTakMatch,
    "TicTacToe": arena_boards.TicTacToeMatch,
    "TruthAndDeception": arena_talking.TruthAndDeceptionMatch,
    "TwoDollar": TwoDollarMatch,
}

_REFUSALS = {
    **dict.fromkeys(("Debate", "ScenarioPlanning"), "it needs an online jury of models"),
    **dict.fromkeys(("DontSayIt", "LetterAuction", "SpellingBee", "WordChains"), "it downloads NLTK data"),
    **dict.fromkeys(("MarketEntryGame", "PublicGoodsGame"), "it is made for four players"),
    "ScorableGames": "it is a vote among parties, which the adapter does not support",
    **dict.fromkeys(("UsedCar", "UsedCarNegotiation"), "TextArena's package lacks its files"),
}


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
    options = dict(spec.kwargs)
    if options.get("randomize_payoff"):
        raise _unplayable(name, "it draws from NumPy's global generator, which its seed does not set")
    try:
        source = arena_module(module)
    except SyntaxError as error:
        raise _unplayable(name, "its code needs Python 3.12 or later") from error
    environment = getattr(source, class_name)
    if folder == "TruthAndDeception":
        # Left to find the file itself, it would import the whole of TextArena.
        options["data_path"] = str(Path(source.__file__).with_name("facts.json"))
    if folder == "TwoDollar":
        environment = with_sorted_roles(environment)

    def make() -> Any:
        return environment(**copy.deepcopy(options))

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
        game.start(0).turn()
    except Exception as error:
        raise _unplayable(name, f"it fails as it starts ({type(error).__name__}: {error})") from error
    return game


def _registry() -> dict[str, Any]:
    arena_module("textarena.envs")
    return arena_module("textarena.envs.registration").ENV_REGISTRY


def _unplayable(name: str, reason: str) -> UsageError:
    return UsageError(f"TextArena's {name} cannot be played: {reason}. Try KuhnPoker-v0 or SimpleTak-v0.")

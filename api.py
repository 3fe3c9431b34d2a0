"""The public API. `afterplay` itself offers every name here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._doctor import doctor
    from ._following import Live, follow_events, live
    from ._games import evaluate_game, learn_game
    from ._inspection import export_context, list_runs, read_events, read_memory, summarize, verify
    from ._replaying import replay, resume
    from .adapters.games.loading import load_game
    from .core.errors import AfterplayError, CheckFailed, Stopped, UsageError
    from .core.game import Game, Match, Step, Turn
    from .core.model import AttemptFailed, Model
    from .core.summary import Progress, Summary
    from .events.base import Record
    from .events.calls import Reply, Request, Usage
    from .events.games import Move, Outcome
    from .events.runs import Result

# Each name is imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "._doctor": "doctor",
    "._following": "Live follow_events live",
    "._games": "evaluate_game learn_game",
    "._inspection": "export_context list_runs read_events read_memory summarize verify",
    "._replaying": "replay resume",
    ".adapters.games.loading": "load_game",
    ".core.errors": "AfterplayError CheckFailed Stopped UsageError",
    ".core.game": "Game Match Step Turn",
    ".core.model": "AttemptFailed Model",
    ".core.summary": "Progress Summary",
    ".events.base": "Record",
    ".events.calls": "Reply Request Usage",
    ".events.games": "Move Outcome",
    ".events.runs": "Result",
}

__all__ = [
    "AfterplayError", "AttemptFailed", "CheckFailed", "Game", "Live", "Match", "Model", "Move", "Outcome",
    "Progress", "Record", "Reply", "Request", "Result", "Step", "Stopped", "Summary", "Turn", "Usage",
    "UsageError", "doctor", "evaluate_game", "export_context", "follow_events", "learn_game",
    "list_runs", "live", "load_game", "read_events", "read_memory", "replay", "resume", "summarize", "verify",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(home, __package__), name)
        raise AttributeError(f"module {__package__!r} has no attribute {name!r}")

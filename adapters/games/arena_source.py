"""A private copy of TextArena's modules, which the rest of the process never sees.

`import textarena` brings in NLTK, requests and websockets, and changes the warning filters. Its games
seed and draw from the global `random`, which other matches and the host's threads share. So we run the
installed source files in namespaces of our own, whose `import` statement differs in two ways:

- `textarena...` gives this copy, without the package `__init__` files that import everything;
- `random` gives the generator of the match that is being stepped.

Nothing enters `sys.modules` and nothing shared is patched, so a host can use TextArena itself as well.
"""

import builtins
import importlib.util
import random
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

generator: ContextVar[random.Random] = ContextVar("generator")
"""What `random` means inside a game."""

# The packages that games import names from, and the modules that define those names.
_EXPORTS = {
    "textarena": ("core", "state"),
    "textarena.wrappers": ("ObservationWrappers.llm_observation_wrapper", "ActionWrappers"),
    "textarena.wrappers.ActionWrappers": ("action_formatting_wrapper", "clip_action_wrapper"),
}
_REGISTRY = "textarena.envs"

_modules: dict[str, ModuleType] = {}
_lock = threading.RLock()


class _MatchRandom:
    def __getattr__(self, name: str) -> Any:
        return getattr(generator.get(), name)


def arena_module(name: str) -> Any:
    """The private copy of one of TextArena's modules, by its full name."""
    with _lock:
        if name not in _modules:
            # Entered before it runs, because TextArena's imports are circular.
            _modules[name] = ModuleType(name)
            try:
                _fill(_modules[name])
            except BaseException:
                del _modules[name]
                raise
        return _modules[name]


def _fill(module: ModuleType) -> None:
    name = module.__name__
    if name in _EXPORTS:
        for part in _EXPORTS[name]:
            names: dict[str, Any] = arena_module(f"{name}.{part}").__dict__
            vars(module).update({key: value for key, value in names.items() if not key.startswith("_")})
        return
    spec = importlib.util.find_spec("textarena")
    assert spec and spec.origin
    path = Path(spec.origin).parent.joinpath(*name.split(".")[1:])
    path = path / "__init__.py" if name == _REGISTRY else path.with_suffix(".py")
    code = SourceFileLoader(name, str(path)).get_code(name)
    assert code
    vars(module).update(__file__=str(path), __builtins__=_BUILTINS)
    exec(code, vars(module))
    if name == "textarena.state":
        for state in (module.TwoPlayerState, module.FFAMultiPlayerState):
            state.set_invalid_move = _keeping_complaint(state.set_invalid_move)


def _keeping_complaint(set_invalid_move: Callable[..., Any]) -> Callable[..., Any]:
    """A step's result does not show an illegal move, and some games reset the counter that would."""

    def keep(state: Any, reason: str) -> Any:
        state.complaint = str(reason)
        return set_invalid_move(state, reason)

    return keep


def _import(
    name: str, scope: Any = None, local: Any = None, names: Sequence[str] = (), level: int = 0
) -> Any:
    if name == "random":
        return _MatchRandom()
    if name.partition(".")[0] == "textarena":
        return arena_module(name if names else "textarena")
    return builtins.__import__(name, scope, local, names, level)


def _print(*_values: object, **_options: object) -> None:
    """Some games print debugging lines, which would land in our command's output."""


_BUILTINS = {**vars(builtins), "__import__": _import, "print": _print}

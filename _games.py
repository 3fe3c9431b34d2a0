"""`learn game` and `eval game`: from a user's options to a run's first event."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from ._inspection import export_context
from ._options import Options
from ._running import OnDownload, OnProgress, start
from .actors.memo.run import GameStarted, run_games
from .adapters.context_file import read_context
from .adapters.games.loading import load_game
from .core.errors import UsageError
from .core.game import Game
from .core.memo.play import RANDOM, SELF
from .core.memo.presets import PRESETS, REVISION
from .core.memo.templates import TEMPLATES
from .core.options import convert, refuse_unknown
from .core.summary import Summary
from .events.memo import Context, EvaluationStarted, Insight, LearningStarted
from .events.settings import MemoSettings, PlaySettings
from .storage.home import PathLike

S = TypeVar("S", bound=PlaySettings)

GAME_OPTIONS = {*MemoSettings.__struct_fields__, "context"} - {"sampling"}


async def learn_game(
    game: str | Game,
    *,
    config: PathLike | None = None,
    on_progress: OnProgress | None = None,
    on_download: OnDownload | None = None,
    **settings: Any,
) -> Summary:
    """Learn a game by self-play, then compare the result with where it began, on held-out deals.

    `settings` are those of the command line and the config file: `model`, `preset`, `seed`, `opponents`,
    `context`, `max_cost`, `home` and so on. A model is a name or a `Model`.
    Raises `Stopped` if a cap or an outage ends the run early. Then, as after a cancellation, `resume` it.
    """
    options = Options(config, settings, GAME_OPTIONS)
    loaded = load_game(game) if isinstance(game, str) else game
    memo = _settings(MemoSettings, options, loaded)
    if memo.pi + memo.rewrite_share + memo.crossover_share > 1 + 1e-9:
        raise UsageError(
            f"pi ({memo.pi}), rewrite_share and crossover_share add up to more than 1. Lower pi."
        )
    templates = options.templates(TEMPLATES)
    context, bank = _context(options.values.get("context"), templates)
    started = LearningStarted(
        seed=options.common.seed,
        revision=REVISION,
        templates=templates,
        game=loaded.name,
        game_version=loaded.version,
        context=context,
        settings=memo,
        bank=bank,
    )
    return await _start(started, game, loaded, options, on_progress, on_download)


async def evaluate_game(
    game: str | Game,
    *,
    from_run: PathLike | None = None,
    config: PathLike | None = None,
    on_progress: OnProgress | None = None,
    on_download: OnDownload | None = None,
    **settings: Any,
) -> Summary:
    """Compare a `context`, or what `from_run` learned, with the default prompt. With neither, score that alone.

    The context may come from another game or model. `settings` are as for `learn_game`.
    """
    options = Options(config, settings, GAME_OPTIONS)
    source = options.values.get("context")
    if from_run is not None:
        if settings.get("context") is not None:
            raise UsageError("Give a run to take the context from, or a context file, but not both.")
        source = export_context(from_run, home=options.common.home)
    loaded = load_game(game) if isinstance(game, str) else game
    play = _settings(PlaySettings, options, loaded)
    if not play.eval_games:
        raise UsageError("eval_games is 0, so there is nothing to evaluate.")
    templates = options.templates(TEMPLATES)
    started = EvaluationStarted(
        seed=options.common.seed,
        revision=REVISION,
        templates=templates,
        game=loaded.name,
        game_version=loaded.version,
        context=_context(source, templates)[0],
        settings=play,
    )
    return await _start(started, game, loaded, options, on_progress, on_download)


async def _start(
    started: GameStarted,
    given: str | Game,
    game: Game,
    options: Options,
    on_progress: OnProgress | None,
    on_download: OnDownload | None,
) -> Summary:
    source = given if isinstance(given, str) else None
    file, _, attribute = (source or "").rpartition(":")
    if file.endswith(".py"):
        source = f"{Path(file).expanduser().resolve()}:{attribute}"  # noqa: ASYNC240
    return await start(
        started, lambda actor: run_games(actor, started, game), source, options, on_progress, on_download
    )


def _context(source: Any, templates: Mapping[str, str]) -> tuple[Context | None, tuple[Insight, ...]]:
    return (None, ()) if source is None else read_context(source).unpack(templates["prompt"])


def _settings(shape: type[S], options: Options, game: Game) -> S:
    given = options.pick(shape)
    named = {role: name for role, name in options.roles().items() if role in shape.__struct_fields__}
    preset = str(given.get("preset", "quick" if options.is_embedded(named["model"]) else "standard"))
    refuse_unknown([preset], PRESETS, "a preset")
    opponents = _opponents(options.opponents(), preset, game)
    rivals = [name for name in opponents if name not in (RANDOM, SELF)]
    # A small model that rambles is better cut off than waited for.
    embedded_tokens = 160 if preset == "quick" else 1024
    sampling = {
        name: options.sampling(name, embedded_tokens if options.is_embedded(name) else 4096)
        for name in (*named.values(), *rivals)
    }
    fixed = {"preset": preset, "opponents": opponents, "sampling": sampling}
    return convert(PRESETS[preset] | given | named | fixed, shape)


def _opponents(names: list[str], preset: str, game: Game) -> list[str]:
    lists_moves = bool(game.start(0).turn().moves)
    if not names:
        return [RANDOM if preset == "quick" and lists_moves else SELF]
    if RANDOM in names and not lists_moves:
        raise UsageError(
            f"{game.name} does not list its legal moves, so `random` cannot play it. Use `self`."
        )
    return names

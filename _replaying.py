"""Run a recorded run again: to its log's end, which is a replay, or on past it, which is a resume."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from anyio import to_thread

from ._games import GAME_OPTIONS
from ._inspection import divergence_of, rebuild
from ._options import Options, served_by_base_url
from ._running import OnDownload, OnProgress, conclude, go_live, locked, opened
from ._version import VERSION
from .actors.memo.run import GameStarted, run_games
from .actors.runtime import Behaviour, Runtime
from .adapters.games.loading import load_game, names_code
from .adapters.seal import is_own
from .core.errors import CheckFailed, UsageError
from .core.game import Game
from .core.memo.presets import REVISION
from .core.model import Model
from .core.summary import Replayed, Summary
from .events.operations import OPERATIONS, Operations, SessionStarted
from .storage import verification
from .storage.home import PathLike, find_log
from .storage.reader import Reader, open_reader

_RESUME_OPTIONS = {"home", "base_url", "models", "concurrency", "max_calls", "max_cost", "attempts"}


class _OtherVersion(UsageError):
    """The log is intact, but other logic than this made it."""


class _Past(NamedTuple):
    behaviour: Behaviour
    source: str | None
    own: Operations | None
    """The latest operational settings, if this user is known to have chosen them."""


async def replay(run: PathLike, *, load: str | Game | None = None, home: PathLike | None = None) -> Replayed:
    """Verify a log, run its actors again on its recorded answers, and compare every event.

    It needs no model and no network, and writes nothing. `load` gives a game that is not built in,
    unless this user made the run from `module:name`.
    """
    path = find_log(run, home)
    events, digest = 0, None
    try:
        with open_reader(path) as reader:
            events = reader.seq
            await to_thread.run_sync(verification.verify, reader)
            digest = await to_thread.run_sync(reader.digest)
            finished = await Runtime(reader).run(_past(reader, load).behaviour)
    except CheckFailed as failure:
        found = divergence_of(failure)
        return Replayed(run=path.stem, identical=False, digest=digest, events=events, divergence=found)
    except _OtherVersion as other:
        await to_thread.run_sync(rebuild, path)
        reason = f"The log is intact and its state was rebuilt, but it was not run again. {other}"
        return Replayed(run=path.stem, identical=False, digest=digest, events=events, reason=reason)
    return Replayed(run=path.stem, identical=True, digest=digest, events=events, finished=finished)


async def resume(
    run: PathLike,
    *,
    load: str | Game | None = None,
    use: Sequence[str | Model] = (),
    config: PathLike | None = None,
    on_progress: OnProgress | None = None,
    on_download: OnDownload | None = None,
    **settings: Any,
) -> Summary:
    """Go on from where a run stopped. No recorded call is made again, and a finished run makes none.

    `settings` may change `max_calls`, `max_cost` (both cover the run's whole life), `concurrency`, `attempts`,
    `base_url` and `models`. `use` gives the models that were Python objects, and names again those of a run
    that somebody else made. `load` is as for `replay`.
    """
    options = Options(config, settings, GAME_OPTIONS)
    for key in settings.keys() - _RESUME_OPTIONS:
        raise UsageError(f"{key} is fixed when a run starts. Resume without it, or start another run.")
    named = [options.model_name(model) for model in use]
    path = find_log(run, options.common.home)
    with open_reader(path) as reader:
        if reader.ends()[1]:
            return await conclude(path)
    with locked(path):
        with open_reader(path) as reader:
            await to_thread.run_sync(verification.verify, reader)
            past, models = _past(reader, load), reader.ends()[0].models
            operations = _operations(models, named, past, options)
            # A dry pass first: a run that no longer agrees with its log must not add to it.
            finished = await Runtime(reader).run(past.behaviour)
        if not finished:
            async with opened(operations, options, on_download) as live:
                await go_live(path, past.behaviour, operations, live, on_progress)
    return await conclude(path)


def _past(reader: Reader, load: str | Game | None) -> _Past:
    started, _ = reader.ends()
    session = reader.latest(OPERATIONS, SessionStarted)
    made_by = f"afterplay {session.afterplay if session else VERSION}"
    if not isinstance(started, GameStarted) or started.revision != REVISION:
        raise _OtherVersion(f"It has logic revision {started.revision}, not {REVISION}: use {made_by}.")
    own = session.operations if session and is_own(reader.origin()[1], session) else None
    source = load or (session.operations.source if session else started.game)
    if source is None or (not load and not own and isinstance(source, str) and names_code(source)):
        where = "a Python object" if source is None else f"{source!r}, which a run file alone cannot import"
        raise UsageError(f"The game of this run is {where}. Give it with --load module:name.")
    game = load_game(source) if isinstance(source, str) else source
    if (game.name, game.version) != (started.game, started.game_version):
        raise _OtherVersion(
            f"It played {started.game} version {started.game_version}, and this is {game.name} version"
            f" {game.version}: use that game, with {made_by}."
        )
    return _Past(
        lambda actor: run_games(actor, started, game), source if isinstance(source, str) else None, own
    )


def _operations(models: Sequence[str], named: Sequence[str], past: _Past, options: Options) -> Operations:
    """Of somebody else's run, no URL, key variable, price or cap is taken, and no model unless named again."""
    for name in set(named) - set(models):
        raise UsageError(f"This run does not use {name}, and its models cannot change: {', '.join(models)}.")
    operations = options.operations(models, past.source, past.own)
    allowed = {"local", *named, *options.common.models, *(past.own.endpoints if past.own else ())}
    if options.common.base_url and not past.own and operations.endpoints:
        allowed.update(served_by_base_url(operations.endpoints))
    for name in models:
        if name not in allowed:
            raise UsageError(
                f"The model {name!r} was a Python object. Resume from Python, with use=[model]."
                if past.own
                else f"This run was not made by this user on this machine, so its model {name!r} is used only if"
                " you name it again: with --base-url if it has a server of its own, or else with --model."
            )
    return operations

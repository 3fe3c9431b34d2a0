"""`learn tasks` and `eval tasks`: from a user's options to a run's first event."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from anyio import to_thread

from ._learned import export_context, training_texts
from ._options import Options, absolute
from ._running import OnDownload, OnProgress, start
from ._sources import Sources
from .actors.romerl.run import run_tasks
from .actors.runtime import Behaviour
from .adapters.context_file import ContextFile, read_context
from .adapters.tasks.loading import load_suite, names_code, suite_from
from .core.errors import UsageError
from .core.options import convert
from .core.prompting import bullets
from .core.romerl.templates import PRESETS, REVISION, TEMPLATES
from .core.summary import Summary
from .core.task import Suite, Task
from .events.base import storable
from .events.settings import TaskSettings
from .events.tasks import Card, TaskContext, TaskEvaluationStarted, TasksStarted
from .storage.home import PathLike

Tasks = PathLike | Suite | Iterable[Task | Mapping[str, Any]]

TASK_OPTIONS = {*TaskSettings.__struct_fields__, "context", "test", "judge"} - {"sampling"}
_HELD_OUT = 0.3
_BUILT_IN = "sql-basics"


async def learn_tasks(
    tasks: Tasks,
    *,
    config: PathLike | None = None,
    on_progress: OnProgress | None = None,
    on_download: OnDownload | None = None,
    **settings: Any,
) -> Summary:
    """Build a memory on some tasks, then compare it with where it began, on held-out ones.

    `tasks` and `test` are each `sql-basics`, a file, `module:name`, or a list of `Task`s or of mappings with
    `task` and `answer`. Without `test`, a seeded 30% is held out. Otherwise it is as `learn_game`.
    """
    options = Options(config, settings, TASK_OPTIONS)
    file = _context_file(options.values.get("context"))
    chosen = _settings(options, file, {})
    given = {"tasks": tasks} | {
        role: options.values[role] for role in ("test", "judge") if role in options.values
    }
    suite, held_out = await to_thread.run_sync(_load, given, chosen)
    rng = Random(f"{options.common.seed}/split")
    test = (held_out.test or held_out.tasks) if held_out else suite.test or _split(suite.tasks, rng)
    train = _without(suite.tasks, {storable(task.text) for task in test})
    if not train or not test:
        raise UsageError(
            f"{suite.name} leaves {len(train)} tasks to train on and {len(test)} other ones to test on."
            " Both are needed: give more tasks, or other ones for --test."
        )
    caveats = [*suite.caveats, *(held_out.caveats if held_out else ())]
    if (held_out or suite.test) and (shared := len(suite.tasks) - len(train)):
        caveats.append(f"{shared} training tasks were left out, because test tasks have the same text.")
    test, unseen = _unseen(test, file, ())
    train, test = _limited(train, chosen.train_limit, rng), _limited(test, chosen.test_limit, rng)
    started = _started(TasksStarted, options, chosen, suite.name, train, test, file, caveats + unseen)
    return await _start(started, [*train, *test], given, options, on_progress, on_download)


async def evaluate_tasks(
    tasks: Tasks,
    *,
    from_run: PathLike | None = None,
    scope: str | None = None,
    config: PathLike | None = None,
    on_progress: OnProgress | None = None,
    on_download: OnDownload | None = None,
    **settings: Any,
) -> Summary:
    """Compare a frozen memory or a `context` with the model alone. With neither, score the model alone.

    The memory may come from another model, or from one `scope` of a live memory. Tasks that it was
    trained on are left out. A suite with held-out tasks of its own is scored on those.
    """
    options = Options(config, settings, TASK_OPTIONS)
    source, seen = options.values.get("context"), list[str]()
    if from_run is not None:
        if settings.get("context") is not None:
            raise UsageError("Give a run to take the memory from, or a context file, but not both.")
        home = options.common.home
        source = await to_thread.run_sync(partial(export_context, from_run, scope=scope, home=home))
        seen = training_texts(from_run, home)
    file = _context_file(source)
    chosen = _settings(options, file, {"epochs": 0} | ({} if file and file.memories else {"policy": "none"}))
    given = {"tasks": tasks} | ({"judge": options.values["judge"]} if "judge" in options.values else {})
    suite, _ = await to_thread.run_sync(_load, given, chosen)
    test, unseen = _unseen(suite.test or suite.tasks, file, seen)
    test = _limited(test, chosen.test_limit, Random(f"{options.common.seed}/split"))
    started = _started(
        TaskEvaluationStarted, options, chosen, suite.name, (), test, file, [*suite.caveats, *unseen]
    )
    return await _start(started, test, given, options, on_progress, on_download)


def _context_file(source: Any) -> ContextFile | None:
    return None if source is None else read_context(source)


def _settings(options: Options, file: ContextFile | None, fixed: Mapping[str, object]) -> TaskSettings:
    named = options.roles(TaskSettings)
    preset = options.preset(named["model"], PRESETS)
    defaults = dict(PRESETS[preset])
    temperature = defaults.pop("temperature")
    sampling = {
        name: options.sampling(name, 256 if preset == "quick" else 1024, temperature)
        for name in named.values()
    }
    policy = (file.policy or "romerl") if file and file.memories else None
    if policy and options.values.setdefault("policy", policy) != policy:
        raise UsageError(f"This context was kept by the policy {policy}, so it cannot go on as another.")
    values = options.memory_settings(TaskSettings, defaults) | named
    return convert(values | {"preset": preset, "sampling": sampling, **fixed}, TaskSettings)


def _load(given: Mapping[str, Any], settings: TaskSettings) -> tuple[Suite, Suite | None]:
    def load(source: Any, name: str) -> Suite:
        if isinstance(source, str | os.PathLike):
            path = os.fspath(source)  # pyright: ignore[reportUnknownArgumentType, reportUnknownVariableType]
            return load_suite(path, judge=given.get("judge"), max_steps=settings.max_steps)  # pyright: ignore[reportUnknownArgumentType]
        return suite_from(source, name, judge=given.get("judge"), max_steps=settings.max_steps)

    test = given.get("test")
    return load(given["tasks"], "tasks"), None if test is None else load(test, "test")


def _split(tasks: Sequence[Task], rng: Random) -> list[Task]:
    """By text, so that no wording is on both sides; sorted, so that the order of a file's rows is no matter."""
    texts = sorted({task.text for task in tasks})
    held_out = set(rng.sample(texts, max(round(_HELD_OUT * len(texts)), 1)))
    return [task for task in tasks if task.text in held_out]


def _without(tasks: Sequence[Task], texts: Collection[str]) -> list[Task]:
    return [task for task in tasks if storable(task.text) not in texts]


def _unseen(
    test: Sequence[Task], file: ContextFile | None, seen: Iterable[str]
) -> tuple[list[Task], list[str]]:
    unseen = _without(test, {*seen, *(memory.task for memory in (file.memories if file else ()))})
    if not unseen:
        raise UsageError(
            "The memory was trained on every one of these tasks, so none is held out. Give others."
        )
    dropped = len(test) - len(unseen)
    return unseen, [f"{dropped} test tasks were left out, because the memory was trained on them."] * bool(
        dropped
    )


def _limited(tasks: Sequence[Task], limit: int | None, rng: Random) -> Sequence[Task]:
    return tasks if limit is None or limit >= len(tasks) else rng.sample(tasks, limit)


def _card(task: Task) -> Card:
    domain = getattr(task, "domain", None)
    return Card(storable(task.id), storable(task.text), None if domain is None else storable(str(domain)))


def _started(
    kind: type[TasksStarted],
    options: Options,
    settings: TaskSettings,
    name: str,
    train: Sequence[Task],
    test: Sequence[Task],
    file: ContextFile | None,
    caveats: Sequence[str],
) -> TasksStarted:
    context = None
    if file:
        instructions = "\n\n".join(filter(None, (file.prompt, bullets(filter(None, file.insights)))))
        context = TaskContext(instructions, file.memories)
    return kind(
        seed=options.common.seed,
        revision=REVISION,
        templates=options.templates(TEMPLATES),
        caveats=tuple(dict.fromkeys(caveats)),
        suite=name,
        train=tuple(map(_card, train)),
        test=tuple(map(_card, test)),
        context=context,
        settings=settings,
    )


async def _start(
    started: TasksStarted,
    tasks: Sequence[Task],
    given: Mapping[str, Any],
    options: Options,
    on_progress: OnProgress | None,
    on_download: OnDownload | None,
) -> Summary:
    sources = {role: _recorded(role, source) for role, source in given.items()}
    behaviour = partial(run_tasks, started=started, task=_finder(tasks))
    return await start(started, behaviour, sources, options, on_progress, on_download)


def _is_built_in(role: str, name: str) -> bool:
    return not names_code(name) if role == "judge" else name == _BUILT_IN


def _recorded(role: str, source: object) -> str | None:
    name = absolute(source)
    if name is None or _is_built_in(role, name) or names_code(name):
        return name
    return str(Path(name).expanduser().absolute())


def _finder(tasks: Iterable[Task]) -> Callable[[Card], Task]:
    return {_card(task): task for task in tasks}.__getitem__


def task_behaviour(started: TasksStarted, sources: Sources | None) -> Behaviour:
    """A recorded run's actors. A replay opens no task, and so needs no `sources`."""
    tasks: list[Task] = []
    if sources:
        given = {role: sources.take(role, partial(_is_built_in, role)) for role in ("tasks", "test", "judge")}
        for suite in filter(None, _load(given, started.settings)):
            tasks += [*suite.tasks, *suite.test]
        for card in {*started.train, *started.test} - set(map(_card, tasks)):
            raise UsageError(
                f"The task {card.id!r} has changed or gone since this run began. Put it back to resume."
            )
    return partial(run_tasks, started=started, task=_finder(tasks))

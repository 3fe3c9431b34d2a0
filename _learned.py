"""What a run or a live memory has learned, folded from its events."""

from pathlib import Path
from typing import Any, TypeGuard

from ._inspection import spend_of
from .adapters.context_file import ContextFile
from .core.errors import UsageError
from .core.prompting import Prompter
from .core.romerl.portable import exports
from .core.romerl.showing import describe
from .core.summary import Entry
from .events.base import EVENT_TYPES
from .events.memo import LearningStarted
from .events.romerl import MemoryOpened
from .events.runs import RunStarted, teaches
from .events.tasks import TaskEvaluationStarted, TasksStarted
from .projections.coordinates import Coordinates, name_key
from .projections.memo import Learned
from .storage.home import PathLike, find_log
from .storage.reader import Reader, open_reader
from .storage.verification import verify

_Learning = LearningStarted | TasksStarted | MemoryOpened
_EFFECTS = {"CallAnswered", "Embedded", "TaskOpened", "StepTaken"}


def read_memory(
    run: PathLike, *, scope: str | None = None, repeat: int = 1, home: PathLike | None = None
) -> list[Entry]:
    """What has been learned so far: a game's prompt, insights and notes, or the memories of tasks."""
    with open_reader(find_log(run, home)) as reader:
        state = _fold(reader, repeat)
        if isinstance(state, Learned):
            return _game_entries(state)
        prompter = Prompter(reader.ends()[0].templates, {})
    entries: list[Entry] = []
    for number, label in _scopes(state, scope).items():
        for name, memory in exports(state, number):
            kind = "+".join(memory.q) if state.settings.policy == "romerl" else "trajectory"
            text = describe(state.episodes[name], state, prompter)
            entries.append(Entry(name, kind, text, True, max(memory.q.values()), label))
    return entries


def _game_entries(learned: Learned) -> list[Entry]:
    best = learned.best()
    shown = best.context.insights
    # A candidate keeps the wording that it was rated with, even if the bank has since moved on.
    others = [insight for insight in learned.bank.entries.values() if insight not in shown]
    return [
        Entry(best.candidate, "prompt", best.context.prompt, True),
        *(Entry(insight.id, insight.kind, insight.text, insight in shown) for insight in (*shown, *others)),
        *(Entry(note.id, "note", f"{note.situation}: {note.action}", True) for note in best.context.notes),
    ]


def export_context(
    run: PathLike, *, scope: str | None = None, repeat: int = 1, home: PathLike | None = None
) -> dict[str, Any]:
    """What has been learned so far, as a context file holds it. Pass it as `context`, or save it as JSON."""
    with open_reader(find_log(run, home)) as reader:
        verify(reader)  # what leaves the log is taken on trust from here on
        state, (started, _) = _fold(reader, repeat), reader.ends()
    if isinstance(state, Learned):
        return ContextFile.of(state.best().context, state.bank.entries.values()).document()
    if len(scopes := _scopes(state, scope)) > 1:
        raise UsageError(
            f"This memory has {len(scopes)} scopes, which must not be mixed. Choose one with --scope."
        )
    memories = tuple(memory for number in scopes for _, memory in exports(state, number))
    prompt = started.context.instructions if isinstance(started, TasksStarted) and started.context else ""
    return ContextFile(prompt, policy=state.settings.policy, memories=memories).document()


def training_texts(run: PathLike, home: PathLike | None) -> list[str]:
    with open_reader(find_log(run, home)) as reader:
        started, _ = reader.ends()
    return [card.text for card in started.train] if isinstance(started, TasksStarted) else []


def _scopes(state: Coordinates, name: str | None) -> dict[int, str | None]:
    if name is None:
        return {int(key): state.scopes[key].name or None for key in state.scopes.keys()}  # noqa: SIM118
    if (number := state.names.get(name_key(name))) is None:
        raise UsageError(f"There is no scope {name!r} here.")
    return {number: name}


def _learns(started: RunStarted) -> TypeGuard[_Learning]:
    return isinstance(started, _Learning) and not isinstance(started, TaskEvaluationStarted)


def _repeats(started: _Learning) -> int:
    return 1 if isinstance(started, MemoryOpened) else started.settings.repeats


def _fold(reader: Reader, repeat: int) -> Learned | Coordinates:
    started, _ = reader.ends()
    if not _learns(started):
        raise UsageError(f"{reader.path.stem} is a run of `{started.job}`, which learns nothing.")
    if not 1 <= repeat <= (repeats := _repeats(started)):
        raise UsageError(f"{reader.path.stem} has no repeat {repeat}: it has {repeats}.")
    records = reader.records(types=EVENT_TYPES.keys() - _EFFECTS)
    records = (each for each in records if isinstance(started, MemoryOpened) or teaches(each.stream, repeat))
    state = Learned(started) if isinstance(started, LearningStarted) else Coordinates(started.settings)
    try:
        for record in records:
            if isinstance(state, Learned):
                state.apply(record.stream, record.event)
            else:
                state.apply(record.event)
    except LookupError:
        verify(reader)  # events that do not fit together are almost surely damaged, and this says where
        raise
    return state


def rebuild(path: Path) -> None:
    """Fold every projection of a run from its events."""
    with open_reader(path) as reader:
        spend_of(reader)
        started, _ = reader.ends()
        if _learns(started):
            for repeat in range(_repeats(started)):
                _fold(reader, repeat + 1)

"""Memories out of one log and into another."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from ...events.romerl import MemoryImported, Portable
from .state import COORDINATES, State


def exports(state: State, scope: int = 0) -> Iterator[tuple[str, Portable]]:
    """Each memory of a scope, with its id. A task's anchor comes first, since an import indexes by the first."""
    for group, name in enumerate(state.tasks.keys(scope), 1):
        task = state.tasks[name]
        memories = dict.fromkeys(held.memory for held in task.held.values())
        for memory in sorted(memories, key=lambda memory: memory != task.anchor):
            episode = state.episodes[memory]
            q = {coordinate: held.q for coordinate, held in task.held.items() if held.memory == memory}
            content = (episode.text, episode.trajectory or (), episode.reward or 0.0)
            yield memory, Portable(*content, q, group, episode.steps, episode.lesson, episode.comment)


def imports(
    memories: Sequence[Portable], vectors: Mapping[str, str], ids: Mapping[str, str]
) -> Iterator[MemoryImported]:
    """Into a run. `ids` names its training tasks by their text, so that those go on with their coordinates."""
    tasks: dict[int, str] = {}
    for number, memory in enumerate(memories, 1):
        task = tasks.setdefault(memory.group, ids.get(memory.task, f"imported-{memory.group}"))
        # A baseline's coordinates are named after their episodes, and this run will use those names again.
        q = {name if name in COORDINATES else f"e0.{number}": q for name, q in memory.q.items()}
        yield MemoryImported(f"e0.{number}", 0, task, vectors[memory.task], replace(memory, q=q))

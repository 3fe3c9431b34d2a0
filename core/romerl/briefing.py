"""What a model is given beside its task."""

from collections.abc import Sequence
from typing import NamedTuple

from ...events.calls import Message
from ...events.romerl import Shown
from ...events.tasks import Opening
from ..prompting import Prompter
from . import showing
from .state import Episode, State


class Briefing(NamedTuple):
    instructions: str
    turns: tuple[Message, ...]
    recalled: str
    """The very prompt that a live memory would give."""

    def messages(self, opening: Opening) -> list[Message]:
        """What all tasks share comes first, for prefix caches."""
        system = "\n\n".join(filter(None, (opening.instructions, self.instructions)))
        user = Message("user", "\n\n".join(filter(None, (self.recalled, opening.observation))))
        return [*[Message("system", system)] * bool(system), *self.turns, user]


def brief(
    state: State, shown: Sequence[Shown], instructions: str, prompter: Prompter, *, as_turns: bool
) -> Briefing:
    """`as_turns` shows bare successes as earlier turns of the chat, if all are such and fit.

    A small model then follows their form, where from the same in one message it copies their names.
    """
    memories = [state.episodes[each.memory] for each in shown]
    whole = [showing.describe(memory, state, prompter) for memory in memories]
    texts = showing.fitted(whole, state.settings.budget, prompter)
    if as_turns and texts == whole and all(_is_bare_success(memory, state) for memory in memories):
        turns = tuple(message for memory in reversed(memories) for message in memory.trajectory or ())
        return Briefing(instructions, turns, "")
    return Briefing(instructions, (), showing.recalled(state, shown, texts, prompter))


def _is_bare_success(memory: Episode, state: State) -> bool:
    roles = [message.role for message in memory.trajectory or ()]
    alternates = bool(roles) and roles == ["user", "assistant"] * (len(roles) // 2)
    return alternates and state.succeeded(memory) and not (memory.lesson or memory.comment)

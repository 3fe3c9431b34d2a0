"""What a model is shown when it takes on a task."""

from collections.abc import Sequence

from ...events.calls import Message
from ...events.romerl import Shown
from ...events.tasks import Opening
from ..prompting import Prompter
from . import showing
from .state import Episode, State


class Briefing:
    """An episode's memories, copied from the state so that later changes cannot reach it."""

    def __init__(self, instructions: str) -> None:
        self._instructions = instructions
        self._turns: list[Message] = []
        self._text = ""

    def remember(self, state: State, shown: Sequence[Shown], prompter: Prompter, *, turns: bool) -> None:
        """With `turns`, a success that fits is shown as earlier turns of the chat: small models copy those."""
        budget, told = state.settings.budget, list[Episode]()
        share = showing.room_for_entries(budget, prompter) // max(len(shown), 1)
        for memory in (state.episodes[each.memory] for each in shown):
            example = _as_turns(memory, prompter) if turns and state.succeeded(memory) else None
            if example and sum(showing.size(message.content) for message in example) <= share:
                self._turns[:0] = example
            else:
                told.append(memory)
        texts = [showing.clip(showing.describe(memory, state, prompter), share) for memory in told]
        self._text = showing.prompt(texts, prompter)

    def messages(self, opening: Opening) -> list[Message]:
        """What all tasks share comes first, for prefix caches."""
        system = "\n\n".join(filter(None, (opening.instructions, self._instructions)))
        user = "\n\n".join(filter(None, (self._text, opening.observation)))
        return [*[Message("system", system)] * bool(system), *self._turns, Message("user", user)]


def _as_turns(memory: Episode, prompter: Prompter) -> list[Message] | None:
    messages = list(memory.trajectory or ())
    if messages and messages[0].role != "user":
        messages.insert(0, Message("user", memory.text))
    if not messages or [message.role for message in messages] != ["user", "assistant"] * (len(messages) // 2):
        return None
    messages[0] = Message("user", "\n".join([*showing.remarks(memory, prompter), messages[0].content]))
    return messages

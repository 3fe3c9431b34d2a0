"""Memories as text, within a budget."""

import re
from collections.abc import Sequence

from ...events.calls import Message
from ...events.romerl import Shown
from ..prompting import Prompter
from .state import Episode, State

_OPEN, _CLOSE = "<recalled-memory>", "</recalled-memory>"
_ECHO = re.compile(f"{_OPEN}(?:(?!{_OPEN}).)*?{_CLOSE}\\s*", re.DOTALL)
_BYTES_PER_TOKEN = 3
"""English takes about 4 and code about 3, so a budget errs on the safe side without a tokenizer."""
_LEAST = 150
"""Bytes below which an entry says too little to be worth showing."""
_GAP = "\n[...]\n"


def without_echoes(text: str) -> str:
    """A transcript often holds the prompt that we gave it. Remembering that would nest memory in memory."""
    return _ECHO.sub("", text)


def size(text: str) -> int:
    return len(text.encode())


def clip(text: str, room: int) -> str:
    """At most `room` bytes: the start and the end."""
    data = text.encode()
    if len(data) <= room:
        return text
    half = max(room - len(_GAP), 2) // 2
    return data[:half].decode(errors="ignore") + _GAP + data[-half:].decode(errors="ignore")


def describe(episode: Episode, state: State, prompter: Prompter) -> str:
    """The raw example stays beside its lesson: a small model learns from the one and not from the other."""
    task, messages = episode.text, episode.trajectory or ()
    if messages and messages[0].role == "user" and task in messages[0].content:
        task, messages = messages[0].content, messages[1:]
    template = "success" if state.succeeded(episode) else "failure"
    said = {"comment": episode.comment, "lesson": episode.lesson}
    parts = [prompter.fill(template, task=task, trajectory=_transcript(messages))]
    parts += [prompter.fill(name, **{name: text}) for name, text in said.items() if text]
    return "\n".join(parts).replace(_CLOSE, "").replace(_OPEN, "")


def _transcript(messages: Sequence[Message]) -> str:
    if len(messages) == 1:
        return messages[0].content
    return "\n".join(f"{message.role}: {message.content}" for message in messages)


def _room(budget: int, prompter: Prompter) -> int:
    return budget * _BYTES_PER_TOKEN - size(prompt([""], prompter))


def entries_that_fit(budget: int, prompter: Prompter) -> int:
    return max(_room(budget, prompter) // _LEAST, 0)


def entries(state: State, shown: Sequence[Shown], budget: int, prompter: Prompter) -> list[str]:
    return fitted(
        [describe(state.episodes[each.memory], state, prompter) for each in shown], budget, prompter
    )


def fitted(texts: Sequence[str], budget: int, prompter: Prompter) -> list[str]:
    """Short entries stay whole, and the long ones share what is left."""
    room, clipped = _room(budget, prompter), list(texts)
    for done, at in enumerate(sorted(range(len(texts)), key=lambda at: size(texts[at]))):
        clipped[at] = clip(texts[at], room // (len(texts) - done) - 2)
        room -= size(clipped[at]) + 2
    return clipped


def recalled(state: State, shown: Sequence[Shown], texts: Sequence[str], prompter: Prompter) -> str:
    """Successes go nearest the task, since a weak model repeats what it has read last."""
    failed = [not state.succeeded(state.episodes[each.memory]) for each in shown]
    return prompt([texts[at] for at in sorted(range(len(texts)), key=failed.__getitem__)], prompter)


def prompt(texts: Sequence[str], prompter: Prompter) -> str:
    """`texts` come best first. The best is put last, next to the task, where a model heeds it most."""
    if not texts:
        return ""
    return "\n".join([_OPEN, "\n\n".join([prompter.fill("recalled"), *reversed(texts)]), _CLOSE])

"""The two calls that RoMeRL makes beside answering: distilling an episode, and judging an answer."""

import msgspec
from msgspec.structs import replace

from ...events.base import Event
from ...events.calls import Message, Reply, Request
from ...events.romerl import Distilled
from ...events.runs import ReplyRejected
from ...events.tasks import Judgement
from ..prompting import Prompter
from ..replies import Unusable, parse, prose, schema_text
from .showing import clip, describe
from .state import Episode, State

_EPISODE_BYTES = 16_000
LESSON_SCHEMA = schema_text(lesson={"type": "string"})


class _Lesson(msgspec.Struct):
    lesson: str


class _Verdict(msgspec.Struct):
    correct: bool


def distil_messages(episode: Episode, state: State, prompter: Prompter) -> tuple[Message, Message]:
    template = "distil_success" if state.succeeded(episode) else "distil_failure"
    system = prompter.fill(template, words=state.settings.lesson_chars // 10)
    user = clip(describe(replace(episode, lesson=None), state, prompter), _EPISODE_BYTES)
    return Message("system", system), Message("user", user)


def read_lesson(reply: Reply, memory: str, limit: int) -> list[Event]:
    try:
        return [Distilled(memory, prose(parse(reply, _Lesson).lesson, limit))]
    except Unusable as reason:
        return [ReplyRejected(str(reason)), Distilled(memory, None)]


def judge_request(judgement: Judgement, model: str, prompter: Prompter) -> Request:
    user = prompter.fill("judgement", **msgspec.structs.asdict(judgement))
    request = prompter.request(
        model, prompter.fill("judge"), user, schema=schema_text(correct={"type": "boolean"})
    )
    return replace(request, temperature=0.0)


def read_verdict(reply: Reply) -> float:
    return float(parse(reply, _Verdict).correct)

"""The solver: one episode of a task. All that the task does is an effect, so a replay never opens it."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from ...core.difference import difference
from ...core.prompting import Prompter
from ...core.replies import Unusable, complete_text
from ...core.romerl.briefing import Briefing
from ...core.romerl.lessons import judge_request, read_verdict
from ...core.task import Episode, Task, Unscorable
from ...events.base import storable
from ...events.calls import Message
from ...events.romerl import EpisodeRecorded, RewardGiven
from ...events.runs import EpisodeVoided
from ...events.settings import TaskSettings
from ...events.tasks import Card, Feedback, Opening, StepTaken, TaskOpened
from ..runtime import Actor

_MAX_STEPS = 200
_JUDGE_TRIES = 2


class Setup(NamedTuple):
    """What is fixed for a whole run."""

    settings: TaskSettings
    prompter: Prompter
    task: Callable[[Card], Task]


class _Environment(AsyncExitStack):
    """The live task. It is opened when first needed: after a crash, that is in the middle of an episode."""

    def __init__(self, task: Callable[[], Task]) -> None:
        super().__init__()
        self._task = task
        self._episode: Episode | None = None

    async def open(self) -> TaskOpened:
        await self.aclose()
        try:
            self._episode = await self.enter_async_context(self._task().start())
        except Unscorable as reason:
            return TaskOpened(None, str(reason))
        return TaskOpened(self._episode.opening)

    async def step(self, opening: Opening, past: list[tuple[str, Feedback]], reply: str) -> StepTaken:
        try:
            if self._episode is None and not await self._rebuild(opening, past):
                return StepTaken(None)
            assert self._episode
            feedback = await self._episode.step(reply)
        except Unscorable as reason:
            return StepTaken(None, str(reason))
        if feedback.reward is None:
            return StepTaken(feedback)
        if not 0 <= feedback.reward <= 1:
            return StepTaken(None, f"The task gave the reward {feedback.reward}, which is not from 0 to 1.")
        return StepTaken(replace(feedback, reward=float(feedback.reward)))

    async def _rebuild(self, opening: Opening, past: list[tuple[str, Feedback]]) -> bool:
        if difference(TaskOpened(opening), await self.open(), ""):
            return False
        assert self._episode
        for reply, feedback in past:
            if difference(feedback, await self._episode.step(reply), ""):
                return False
        return True


async def solver(
    actor: Actor, episode: str, card: Card, briefing: Briefing, setup: Setup, temperature: float | None
) -> None:
    async with _Environment(partial(setup.task, card)) as environment:
        try:
            while not (ended := await _attempt(actor, environment, briefing, setup, temperature)):
                pass
            trajectory, feedback = ended
            await environment.aclose()  # a sandbox need not wait for the judge
            reward = feedback.reward if feedback.reward is not None else await _judge(actor, feedback, setup)
        except Unusable as reason:
            actor.emit(EpisodeVoided(str(reason)))
        else:
            steps = len(trajectory) // 2
            actor.emit(EpisodeRecorded(episode, tuple(trajectory), steps), RewardGiven(episode, reward))


async def _attempt(
    actor: Actor, environment: _Environment, briefing: Briefing, setup: Setup, temperature: float | None
) -> tuple[list[Message], Feedback] | None:
    """The trajectory and the last feedback, or None if the episode must start again."""
    opened = await actor.effect(TaskOpened, environment.open)
    if (opening := opened.opening) is None:
        raise Unusable(opened.problem)
    model, grammar = setup.settings.model, opening.grammar
    chat, trajectory = briefing.messages(opening), [Message("user", storable(opening.observation))]
    past: list[tuple[str, Feedback]] = []
    while len(past) < _MAX_STEPS:
        request = setup.prompter.chat(model, tuple(chat), grammar=grammar)
        reply = await actor.ask(
            model, request if temperature is None else replace(request, temperature=temperature)
        )
        # A reply that runs out of tokens is the model's own failure to answer, and the task grades it so.
        text = reply.text if reply.finish == "length" else complete_text(reply)
        taken = await actor.effect(StepTaken, partial(environment.step, opening, past, text))
        if taken.problem is not None:
            raise Unusable(taken.problem)
        if (feedback := taken.feedback) is None:
            return None
        past.append((text, feedback))
        trajectory.append(Message("assistant", storable(feedback.action)))
        if feedback.reward is not None or feedback.judge:
            return trajectory, feedback
        trajectory.append(Message("user", storable(feedback.observation)))
        chat += [Message("assistant", text or "..."), trajectory[-1]]
        grammar = feedback.grammar
    raise Unusable(f"The task had not ended after {_MAX_STEPS} steps.")


async def _judge(actor: Actor, feedback: Feedback, setup: Setup) -> float:
    assert feedback.judge
    model = setup.settings.judge_model
    request, problem = judge_request(feedback.judge, model, setup.prompter), None
    for _ in range(_JUDGE_TRIES):
        try:
            return read_verdict(await actor.ask(model, request))
        except Unusable as reason:
            problem = reason
    raise Unusable(f"The judge gave no verdict. {problem}")

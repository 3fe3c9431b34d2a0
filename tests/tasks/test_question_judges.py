"""From a reply to a reward."""

import pytest

from afterplay.adapters.tasks.loading import suite_from
from afterplay.core.task import Unscorable
from afterplay.events.tasks import Judgement

pytestmark = pytest.mark.anyio

CHOICES = "Which is red?\nOptions:\n(A) grass\n(B) a ruby\n(C) snow"


async def answer(reference, reply, judge=None, question="Well?"):
    (task,) = suite_from([{"task": question, "answer": reference}], judge=judge).tasks
    async with task.start() as episode:
        return await episode.step(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "1200",
        "3 * 400 = 1200\nAnswer: 1200",
        "**Answer:** $1,200.00",
        "**Final Answer: 1200 eggs**",
        "Answer: **1200**.",
        "### Answer\n\n1200",
        "Answer:\n$$\n1200\n$$",
        "With 3 boxes, we get\n\\[ \\boxed{1{,}200} \\]",
        "The final answer is $\\boxed{1200}$.",
        "So the answer is 1200. She had 3 boxes.",
        "The answer is 1200 because there are 3 boxes.",
        "There are 3 boxes of 400.\nSo she has 1,200 eggs.",
        "She has **1200** eggs in 3 boxes.",
        "Answer: 3 * 400 = 1200",
        "Answer: 900\nWait, there are 3 boxes.\nAnswer: 1200",
        "<think>Answer: 900</think>Answer: 1200\nI hope that helps!",
        "I checked it. Answer: 1.2 thousand",
        "Step by step. " * 3000 + "\nAnswer: 1200",
    ],
    ids=lambda reply: reply[-40:],
)
async def test_an_answer_is_found_as_models_write_it_and_its_action_counts_the_same(reply):
    feedback = await answer(1200, reply)
    assert feedback.reward == 1
    assert len(feedback.action) <= 1500
    assert (await answer(1200, feedback.action)).reward == 1


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Answer:",
        "Answer: 900 or 1200",
        "Answer: 900, 1200",
        "Answer: 900\nAnswer: 1200",
        "Answer: 1200\nOr maybe 900.",
        "The answer is 1200. Or perhaps 900.",
        "The answer is \\boxed{900}, or else \\boxed{1200}.",
        "\\boxed{900} \\boxed{1200}",
        "\\boxed{900}\n\\boxed{1200}",
        "900\n1200",
        "It is 900 or **1200**.",
        "Answer: x = 900, x = 1200",
        "The answer is not 1200.",
        "Answer: more than 1200",
        "Answer: -1200",
        "Answer: 12000",
        "Answer: 1200.5",
        "Answer: 1200 million",
        "Answer: 1200^2",
        "It could be 1200.\nAnswer: 900",
        "<think>Answer: 1200",
        "Answer: " + "9" * 9000,
    ],
    ids=lambda reply: reply[:40],
)
async def test_a_hedge_or_a_wrong_number_fails(reply):
    assert (await answer(1200, reply)).reward == 0


@pytest.mark.parametrize(
    ("reference", "reply", "reward"),
    [
        ("New York", "Answer:  new   york.", 1),
        ("St. Louis", "The answer is St. Louis.", 1),
        ("Côte d'Ivoire", "Answer: “Côte d’Ivoire”", 1),
        ("New York", "Answer: New York or Boston", 0),
        ("ant bee", "Answer: ant, bee", 1),
        ("] )", "Answer: ] )", 1),
        ("007", "Answer: 7", 0),
        (False, "Answer: FALSE", 1),
        ("no", "Answer: No, that is a hockey term.", 1),
        ("no", "Answer: No, or maybe yes", 0),
        (0.5, "Answer: \\frac{1}{2}", 1),
        (8, "Answer: eight", 1),
        (1_000_000, "Answer: 1000001", 0),
    ],
)
async def test_the_default_judge_follows_the_reference(reference, reply, reward):
    assert (await answer(reference, reply)).reward == reward


async def test_a_choice_may_be_given_by_label_or_by_text_but_only_one():
    for reply in ("B", "(b)", "B) a ruby", "Option B", "**(B) a ruby**", "a ruby"):
        assert (await answer("(B)", f"Answer: {reply}", question=CHOICES)).reward == 1, reply
    for reply in ("(A)", "(B) or (C)", "(B), (C)", "B, C", "(B) snow", "snow"):
        assert (await answer("(B)", f"Answer: {reply}", question=CHOICES)).reward == 0, reply


@pytest.mark.parametrize(
    ("reference", "reply", "reward"),
    [
        ("1200", "$1,200", 1),
        ("1200", "1200 eggs", 0),
        ("sea gull", "Seagull!", 1),
        ("a, 2; c", "A,2.0,c", 1),
        ("a, b", "b, a", 0),
        ("a, b", "a, b.", 0),
        ("a, b", "a", 0),
    ],
)
async def test_gaias_rule(reference, reply, reward):
    assert (await answer(reference, f"FINAL ANSWER: {reply}", "gaia")).reward == reward


async def test_a_model_judge_is_asked_for_and_the_reference_is_not_shown():
    feedback = await answer("secret", "I think so.\nAnswer: a guess", "model")
    assert (feedback.reward, feedback.judge) == (None, Judgement("Well?", "secret", "a guess"))
    assert (feedback.action, feedback.observation) == ("I think so.\nAnswer: a guess", "")


async def test_a_users_judge_may_be_plain_or_async_and_sees_a_whole_unmarked_reply():
    async def half(task, reference, given):
        return 0.5

    assert (await answer("x", "y", half)).reward == 0.5
    assert (await answer("x", "a\nb", lambda *given: given == ("Well?", "x", "a\nb"))).reward == 1


@pytest.mark.parametrize(
    "judge", [lambda *_: 1 / 0, lambda *_: 2, lambda *_: None, lambda *_: "1", lambda *_: float("nan")]
)
async def test_a_broken_judge_voids_the_episode(judge):
    with pytest.raises(Unscorable):
        await answer("x", "x", judge)

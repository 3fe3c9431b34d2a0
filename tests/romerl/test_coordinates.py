from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from afterplay.core.prompting import Prompter
from afterplay.core.romerl import showing
from afterplay.core.romerl.reactions import react
from afterplay.core.romerl.templates import TEMPLATES
from afterplay.core.romerl.wording import overlaps
from afterplay.core.vectors import ArrayIndex, quantize
from afterplay.events.calls import Message
from afterplay.events.romerl import EpisodeRecorded, EraseAsked, Near, RecallAsked, RewardGiven
from afterplay.events.settings import MemorySettings
from afterplay.projections.coordinates import Coordinates

SETTINGS = MemorySettings(embed_model="none", related=0.3, same=0.9)
PROMPTER = Prompter(TEMPLATES, {})
REWARDS = st.sampled_from([0.0, 0.25, 0.5, 1.0])
HISTORIES = st.lists(st.tuples(REWARDS, st.integers(1, 3), st.integers(1, 3)), max_size=25)


class Memory:
    def __init__(self, **changes):
        self.state, self.count = Coordinates(replace(SETTINGS, **changes)), 0

    def tell(self, told):
        self.state.follow(react(self.state, told, PROMPTER))

    def recall(self, key="t", near=()):
        self.count += 1
        self.tell(RecallAsked(name := f"e{self.count}", 0, "task", "", tuple(near), key))
        return name

    def play(self, reward, steps=1, length=1, **recall):
        name = self.recall(**recall)
        self.tell(EpisodeRecorded(name, (Message("assistant", chr(0x100 + self.count) * length),), steps))
        self.tell(RewardGiven(name, reward))
        return name

    def held(self, key="t"):
        return {
            name: (held.memory, pytest.approx(held.q, abs=1e-4))
            for name, held in self.state.tasks[key].held.items()
        }


def the_rules(history):
    """The coordinates after each episode of one task, as the paper and our decisions state them."""
    at, q, wins = {}, dict.fromkeys(("PCC", "PAC", "NAC", "NCC"), 0.5), []
    for number, (reward, steps, length) in enumerate(history, 1):
        shown = list(
            dict.fromkeys(at[c] for c in sorted((c for c in q if c in at), key=lambda c: -round(q[c] / 2, 6)))
        )[:2]
        q |= {c: round(q[c] + 0.3 * (reward - q[c]), 6) for c in at if at[c] in shown}
        if "NAC" in at and q["NAC"] > max(0.5, q["NCC"] if "NCC" in at else 0):
            at["NCC"], q["NCC"] = at["NAC"], q["NAC"]
        wins += [(steps, length, number)] * (reward >= 0.5)
        at |= (
            {"NAC": number}
            if reward < 0.5
            else {"PCC": min(wins)[2]} | ({"PAC": at.get("PAC", number)} if "NAC" in at else {})
        )
        yield {c: (f"e{at[c]}", q[c]) for c in at}  # fmt: skip


@settings(max_examples=300)
@given(HISTORIES)
def test_the_coordinates_follow_the_rules(history):
    memory = Memory()
    for episode, expected in zip(history, the_rules(history), strict=True):
        memory.play(*episode)
        assert memory.held() == expected


@given(HISTORIES, st.sampled_from(["pac", "ncc"]))
def test_an_ablated_coordinate_stays_empty(history, coordinate):
    memory = Memory(**{coordinate: False})
    for episode in history:
        memory.play(*episode)
        assert coordinate.upper() not in memory.held()


@given(st.lists(REWARDS, min_size=1, max_size=8), st.data())
def test_a_changed_reward_leaves_q_as_if_it_had_been_right_from_the_start(rewards, data):
    at, mistaken = data.draw(st.integers(0, len(rewards) - 1)), data.draw(REWARDS)

    def q_after(given_rewards, correction=None):
        memory = Memory()
        memory.play(1.0)
        names = [memory.recall() for _ in given_rewards]
        for name, reward in zip(names, given_rewards, strict=True):
            memory.tell(RewardGiven(name, reward))
        if correction is not None:
            memory.tell(RewardGiven(names[at], correction))
        return memory.state.tasks["t"].held["PCC"]

    corrected, right = q_after([*rewards[:at], mistaken, *rewards[at + 1 :]], rewards[at]), q_after(rewards)
    assert (corrected.q, corrected.updates) == (pytest.approx(right.q, abs=1e-5), right.updates)


@given(
    st.lists(st.tuples(st.sampled_from(["play", "rate", "erase"]), st.integers(0, 99), REWARDS), max_size=40)
)
def test_whatever_is_rated_again_or_erased_each_coordinate_holds_its_own_kind(moves):
    memory, known = Memory(capacity=2), []
    for move, number, reward in moves:
        if move == "play" or not known:
            known.append(memory.play(reward, number % 3, key=f"t{number % 4}"))
        elif move == "rate":
            memory.tell(RewardGiven(known[number % len(known)], reward))
        else:
            memory.tell(EraseAsked((known.pop(number % len(known)),)))
        state = memory.state
        assert state.scope(0).tasks == len(state.tasks.keys()) <= 2
        for task, coordinate, held in state.holdings():
            assert state.succeeded(state.episodes[held.memory]) == coordinate.startswith("P")
            assert state.tasks[task].anchor in known
        assert set(state.undistilled.keys()) <= {held.memory for *_, held in state.holdings()}


def test_a_success_that_turns_out_a_failure_gives_its_place_back():
    memory = Memory()
    sound, hasty = memory.play(1.0, steps=3), memory.play(1.0, steps=1)
    memory.tell(RewardGiven(hasty, 0.0))
    assert memory.held() == {"PCC": (sound, 0.35), "NAC": (hasty, 0.5)}


def test_feedback_for_content_since_replaced_does_not_touch_the_new_content():
    memory = Memory()
    memory.play(0.0)
    slow = memory.recall()
    newer = memory.play(0.0)
    memory.tell(RewardGiven(slow, 1.0))
    assert memory.held() == {"NAC": (newer, 0.35)}


def test_retrieval_weighs_similarity_with_q_above_a_threshold():
    for policy, expected in (("romerl", ["proven", "close"]), ("rag", ["close", "proven"])):
        memory = Memory(policy=policy, top_k=3)
        for key in ("close", "proven", "far"):
            memory.play(1.0, key=key)
        for _ in range(3):
            memory.tell(RewardGiven(memory.recall("proven"), 1.0))
        name = memory.recall(None, [Near("close", 0.8), Near("proven", 0.6), Near("far", 0.29)])
        assert [shown.task for shown in memory.state.episodes[name].shown] == expected


def test_ucb_turns_to_what_has_not_been_tried():
    for ucb, expected in ((0, "e1"), (1, "e2")):
        memory = Memory(policy="memrl", top_k=1, ucb=ucb)
        memory.play(1.0), memory.play(1.0)
        assert memory.state.episodes[memory.recall()].shown[0].memory == expected


@given(st.lists(st.text(min_size=1, max_size=3000), min_size=1, max_size=4), st.integers(0, 900))
def test_a_prompt_keeps_to_its_budget(texts, budget):
    texts = [text * 40 for text in texts][: showing.entries_that_fit(budget, PROMPTER)]
    assert len(showing.prompt(showing.fitted(texts, budget, PROMPTER), PROMPTER).encode()) <= 3 * budget


def test_a_large_index_finds_what_an_exact_search_finds():
    vectors = np.random.default_rng(0).normal(size=(6000, 96))
    index, rng = ArrayIndex(), Random(0)
    for number, vector in enumerate(vectors):
        index.put(0, str(number), quantize(vector))
    for number in range(0, 6000, 7):
        index.put(0, str(number), None)
    for number in rng.sample(range(6000), 40):
        query = vectors[number] + np.random.default_rng(number).normal(size=96)
        cosine = vectors[number] @ query / np.linalg.norm(query) / np.linalg.norm(vectors[number])
        (found,) = index.search(0, quantize(query), 1)
        assert (found.task == str(number)) == bool(number % 7)
        assert not number % 7 or found.cosine == pytest.approx(cosine, abs=0.005)


def test_a_rare_word_counts_for_more_than_a_common_subject():
    known = ["List the cars", "Count the cars", "Sort the cars", "Sum the cars", "Books between 3 and 9"]
    scores = overlaps("the cars between 10 and 20", known)
    assert scores.index(max(scores)) == 4 and overlaps("nothing known", known) == [0] * 5

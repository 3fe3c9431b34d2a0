import importlib.util
import json
import random

import pytest

from afterplay.adapters.tasks.alfworld import alfworld_tasks, read_command
from afterplay.adapters.tasks.alfworld_engine import readable_names
from afterplay.core.errors import UsageError
from afterplay.core.task import Unscorable

pytestmark = pytest.mark.anyio
needs_extra = pytest.mark.skipif(not importlib.util.find_spec("textworld"), reason="needs the alfworld extra")

DOMAIN = """(define (domain lamps) (:requirements :adl :typing) (:types lamp)
  (:predicates (lit ?l - lamp) (dark ?l - lamp))
  (:action light :parameters (?l - lamp) :precondition (dark ?l) :effect (and (lit ?l) (not (dark ?l)))))"""
PROBLEM = """(define (problem two) (:domain lamps) (:objects lamp_bar_a lamp_bar_b - lamp)
  (:init (dark lamp_bar_a) (dark lamp_bar_b)) (:goal (and (lit lamp_bar_a) (lit lamp_bar_b))))"""
GRAMMAR = '''grammar :: """
    {"intro": [{"rhs": "Your task is to: light both lamps."}], "light.feedback": [{"rhs": "You light {l.name}."}]}
""";

action light {
    template :: "light {l}";
    feedback :: "#light.feedback#";
}
'''


def write_game(folder, **changes):
    path = folder / "look_at_obj_in_light-Lamp-1" / "trial" / "game.tw-pddl"
    path.parent.mkdir(parents=True)
    path.write_text(
        json.dumps({"pddl_domain": DOMAIN, "pddl_problem": PROBLEM, "grammar": GRAMMAR} | changes)
    )
    return folder


@pytest.mark.parametrize(
    "reply", ["go to desk 1", "> Go to  desk 1.", "Think: hm\n**Action:** `go to desk 1`\nOK"]
)
def test_the_command_is_found_in_a_reply(reply):
    assert read_command(reply, ["go to desk 1", "go to desk 10"]) == "go to desk 1"


def test_things_are_numbered_as_alfworld_numbers_them():
    names = readable_names(["mug_bar_1", "mug_bar_2", "sink_bar_1_bar_sinkbasin", "agent1"])
    assert names == {"mug_bar_1": "mug 2", "mug_bar_2": "mug 1", "sink_bar_1_bar_sinkbasin": "sinkbasin 1"}


def test_without_the_extra_the_message_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match="`alfworld` extra"):
        alfworld_tasks(tmp_path)


@needs_extra
def test_a_folder_without_games_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no solvable"):
        alfworld_tasks(write_game(tmp_path, solvable=False))


@needs_extra
async def test_interleaved_episodes_keep_their_own_state(tmp_path):
    (task,) = alfworld_tasks(write_game(tmp_path), max_steps=2).tasks
    assert (task.text, task.domain) == ("light both lamps.", "look_at_obj_in_light")
    before = random.getstate()
    async with task.start() as winner, task.start() as loser:
        assert winner.opening == loser.opening
        assert winner.opening.grammar == 'root ::= "light lamp 1" | "light lamp 2"'
        assert (await winner.step("light lamp 1")).grammar == 'root ::= "light lamp 2"'
        assert (await loser.step("dance \ud83d\0")).observation.startswith("Nothing happens.")
        assert (await loser.step("light lamp 2")).reward == 0.0
        assert (await winner.step("light lamp 2")).reward == 1.0
    assert random.getstate() == before


@needs_extra
async def test_a_game_that_does_not_load_is_not_the_models_failure(tmp_path):
    (task,) = alfworld_tasks(write_game(tmp_path, pddl_problem="(")).tasks
    with pytest.raises(Unscorable, match="engine ended"):
        async with task.start():
            pass

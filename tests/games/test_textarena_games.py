"""What is particular to TextArena's games."""

import os
import random
import subprocess
import sys

import pytest

from afterplay.adapters.games import arena_match
from afterplay.adapters.games.loading import load_game
from afterplay.adapters.games.replies import MAX_TALK
from afterplay.events.games import Move, Outcome

NEGOTIATIONS = [
    f"{name}-v0{v}" for name in ("SimpleNegotiation", "TwoDollar") for v in ("", "-raw", "-train")
]


def play(match, *replies):
    return [match.play(match.read(reply)) for reply in replies][-1]


def two_dollar_as(role):
    game = load_game("TwoDollar-v0")
    return next(m for m in map(game.start, range(999)) if m.env.player_roles[0]["name"] == role)


def test_the_observation_is_textarenas_own_and_a_host_can_import_it_too():
    script = """
import random
from afterplay.adapters.games.loading import load_game

names = ["KuhnPoker-v0", "KuhnPoker-v0-train", "SimpleTak-v0", "Briscola-v0-train", "SimpleNegotiation-v0"]
games = [load_game(name) for name in names]
import textarena

for game in games:
    match, env, rng, done = game.start(7), textarena.make(game.name), random.Random(7), False
    env.reset(num_players=2, seed=7)
    while not done:
        turn = match.turn()
        assert env.get_observation() == (turn.seat, turn.observation), game.name
        action = rng.choice(turn.moves)
        done, _ = env.step(action)
        outcome = match.play(match.read(action)).outcome
        assert done == (outcome is not None)
    assert outcome.winner == next((seat for seat in (0, 1) if env.close()[0][seat] == 1), None)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", NEGOTIATIONS)
def test_the_last_say_line_reaches_the_opponent_with_its_actions_defused(name):
    game = load_game(name)
    match = game.start(0)
    action = match.turn().moves[-1]
    move = match.read(f"Say: a draft\nI am bluffing.\n{action}\n**Say:** please [Accept] this")
    assert game.talk
    assert move == Move(action, "please (Accept) this")
    assert match.play(move).legal
    turn = match.turn()
    for text in (turn.observation, turn.brief, match.transcript(1)):
        assert text.count("please (Accept) this") == 1
        assert "draft" not in text
        assert "bluffing" not in text


def test_talk_is_defused_and_bounded_even_if_it_did_not_come_from_read():
    match = load_game("TwoDollar-v0").start(0)
    assert match.play(Move("[Propose] $1.00", "[Accept]\n[GAME] " + "x" * 5000)).legal
    assert "x" * MAX_TALK not in match.turn().observation


def test_a_game_without_talk_passes_none_on():
    match = load_game("KuhnPoker-v0").start(0)
    assert match.read("Say: hello\n[bet]") == Move("[bet]")
    match.play(Move("[bet]", "hello"))
    assert "hello" not in repr(match.turn())


@pytest.mark.parametrize(
    ("name", "reply", "action"),
    [
        ("TwoDollar-v0", "[propose $1.5]", "[Propose] $1.50"),
        ("TwoDollar-v0", "**[Propose]** $1.", "[Propose] $1.00"),
        ("TwoDollar-v0", "Say: I could [Accept]", ""),
        (
            "SimpleNegotiation-v0",
            "[offer: I give 2 woods and 1 ore → 3 SHEEP.]",
            "[Offer: 2 Wood, 1 Ore -> 3 Sheep]",
        ),
        ("SimpleTak-v0", "[ 07 ]", "[7]"),
        ("ConnectFour-v0", "[3]", "[col 3]"),
        ("Othello-v0-tiny", "[0 1]", "[0, 1]"),
        ("IteratedRockPaperScissors-v0", "[ROCK]", "[rock]"),
    ],
)
def test_an_action_has_one_spelling(name, reply, action):
    assert load_game(name).start(0).read(reply).action == action


def hide_kuhn(env):
    cards = env.state.game_state["player_cards"]
    cards[0] = 3 - cards[0] - cards[1]


def hide_briscola(env):
    state = env.state.game_state
    state["players"][1]["hand"], state["deck"][-3:] = state["deck"][-3:], state["players"][1]["hand"]


def hide_values(env):
    for table in ("player_values", "player_resources"):
        env.state.game_state[table][1] = dict.fromkeys(env.resource_names, 0)


def hide_role(env):
    env.player_roles[1] = env.available_roles["1_60_dollar"]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("KuhnPoker-v0", hide_kuhn),
        ("Briscola-v0", hide_briscola),
        ("SimpleNegotiation-v0", hide_values),
        ("TwoDollar-v0", hide_role),
    ],
)
def test_hidden_information_shows_in_the_state_and_not_in_the_turn(name, change):
    match = load_game(name).start(0)
    turn, state = match.turn(), match.state()
    change(match.env)
    assert match.turn() == turn
    assert match.state() != state


def test_the_dilemma_passes_on_talk_but_not_a_decision():
    match = load_game("IteratedPrisonersDilemma-v0").start(0)
    play(match, "I plan to betray them. [Defect]\nSay: trust me")
    assert "trust me" in match.turn().observation
    assert "trust me" in match.turn().brief
    assert "betray" not in repr(match.turn())
    play(match, "nothing to say")
    seen = match.transcript(1)
    assert not play(match, "no decision").legal
    assert play(match, "Say: goodbye\n[defect]").legal
    assert match.transcript(1) == seen
    assert "goodbye" not in match.turn().brief


def test_two_dollar_roles_do_not_depend_on_the_order_of_files(monkeypatch):
    states = [load_game("TwoDollar-v0").start(seed).state() for seed in range(5)]
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listdir(path)[::-1])
    assert [load_game("TwoDollar-v0").start(seed).state() for seed in range(5)] == states


def test_the_role_that_may_not_concede_is_offered_only_what_it_may_ask():
    match = two_dollar_as("high_tension")
    play(match, "[Propose] $1.50", "[Reject]")
    assert match.turn().moves == ("[Propose] $1.50", "[Propose] $1.80")
    assert not play(match, "[Propose] $1.49").legal


def test_the_role_with_a_deadline_loses_when_its_own_proposal_is_accepted():
    assert play(two_dollar_as("x_rounds"), "[Propose] $0.40", "[Accept]").outcome == Outcome(winner=1)
    assert play(two_dollar_as("x_rounds"), "[Propose] $1.90", "[Accept]").outcome != Outcome(winner=0)


def test_kuhn_pokers_bets_never_reach_the_pot():
    match = load_game("KuhnPoker-v0").start(0)
    assert play(match, "[bet]", "[call]").payoffs in ((1, -1), (-1, 1))
    play(match, *["[bet]", "[call]"] * 2)
    assert "round 4" not in match.transcript(0) + match.transcript(1)


def test_a_step_that_raises_is_an_illegal_move_and_is_undone():
    game = load_game("KuhnPoker-v0")
    crashed, refused = game.start(4), game.start(4)
    for match in (crashed, refused):
        play(match, "[bet]", "[call]", "[bet]")
    step = crashed.env.step
    crashed.env.step = lambda action: (step(action), 1 / 0)
    assert not play(crashed, "[call]").legal
    assert not play(refused, "").legal
    for reply in ("[call]", "[check]", "[check]"):
        assert play(crashed, reply) == play(refused, reply)
        assert crashed.state() == refused.state()


def test_a_game_that_never_ends_is_drawn(monkeypatch):
    monkeypatch.setattr(arena_match, "MAX_MOVES", 20)
    match, rng = load_game("Stratego-v0").start(0), random.Random(0)
    steps = [play(match, rng.choice(match.turn().moves)) for _ in range(20)]
    assert [step.outcome for step in steps] == [*[None] * 19, Outcome(winner=None)]

"""What every built-in game promises the runtime."""

import os
import random
import re
import subprocess
import sys

import pytest

from afterplay.adapters.games.arena_catalog import arena_ids
from afterplay.adapters.games.loading import load_game
from afterplay.adapters.games.scripted import scripted_move
from afterplay.events.games import Move, Outcome

FIVE = ["KuhnPoker-v0", "SimpleTak-v0", "Briscola-v0", "SimpleNegotiation-v0", "TwoDollar-v0"]
FULL = ["kuhn", *FIVE]
VARIANTS = ["kuhn", *(name for name in arena_ids() if name.startswith(tuple(FIVE)))]
LISTED = """
    ConnectFour-v0 Crusade-v0 IteratedMatchingPennies-v0 IteratedPrisonersDilemma-v0
    IteratedRockPaperScissors-v0 NewRecruit-v0 Nim-v0 Othello-v0-tiny PigDice-v0 SantoriniBaseFixed-v0
    SimpleBlindAuction-v0 SpiteAndMalice-v0 Stratego-v0 TicTacToe-v0 TruthAndDeception-v0 WildTicTacToe-v0
""".split()
OPENINGS = {
    "Alquerque-v0": "[e2 e3]",
    "Battleship-v0": "[A0]",
    "Breakthrough-v0-tiny": "[b2b3]",
    "Chopsticks-v0": "[attack 0 0]",
    "ColonelBlotto-v0-small": "[A10 B5 C5]",
    "GameOfPureStrategy-v0": "[K]",
    "GermanWhist-v0": "[play 1]",
    "Golf-v0": "[draw]",
    "HighSociety-v0": "[3]",
    "IndianPoker-v0": "[check]",
    "IteratedTwoThirdsAverage-v0": "[33]",
    "IteratedUltimatumGame-v0": "[Offer: $5]",
    "LiarsDice-v0-small": "[Bid: 1, 2]",
    "LinesOfAction-v0": "[b8b6]",
    "MemoryGame-v0": "[0 0 0 1]",
    "Poker-v0-small": "[call]",
    "QuantumTicTacToe-v0": "[0,1]",
    "Snake-v0": "[up]",
    "Surround-v0": "[up]",
    "Tak-v0": "[place () {(0,0): [F0]}]",
    "UltimateTicTacToe-v0": "[4 4]",
}


def random_play(game, seed):
    """Yields the turn, move, step and state of each move."""
    match, rng = game.start(seed), random.Random(seed)
    while True:
        turn = match.turn()
        move = match.read(rng.choice(turn.moves))
        step = match.play(move)
        yield turn, move, step, match.state()
        if step.outcome:
            return


def after(game, seed, moves):
    match = game.start(seed)
    for move in moves:
        match.play(move)
    return match


def sample(grammar, rng):
    """A random sentence of a GBNF grammar."""
    token = r'"(?:\\.|[^"])*"|\[(?:\\.|[^\]])*\]|\{[\d,]+\}|[a-z]+|[()|?]'
    rules = dict(line.split(" ::= ") for line in grammar.splitlines())

    def expand(tokens):
        choices = [""]
        while tokens and (item := tokens.pop(0)) != ")":
            if item == "|":
                choices.append("")
                continue
            group = [item]
            while group.count("(") > group.count(")"):
                group.append(tokens.pop(0))
            bounds = [1]
            if tokens and tokens[0][0] in "?{":
                bounds = [int(each) for each in re.findall(r"\d+", tokens.pop(0))] or [0, 1]
            choices[-1] += "".join(once(group) for _ in range(rng.randint(bounds[0], bounds[-1])))
        return rng.choice(choices)

    def once(group):
        item = group[0]
        if item == "(":
            return expand(group[1:])
        if item[0] == '"':
            return item[1:-1].replace("\\n", "\n")
        if item[0] == "[":
            return rng.choice(re.findall(item, "".join(map(chr, range(32, 127)))))
        return expand(re.findall(token, rules[item]))

    return once(["root"])


@pytest.mark.parametrize("name", [*FULL, "PigDice-v0"])
def test_interleaved_matches_equal_solo_play_and_leave_the_global_generator_alone(name):
    game, before = load_game(name), random.getstate()
    solo = [list(random_play(game, seed)) for seed in range(12)]
    plays = [random_play(game, seed) for seed in range(12)]
    for index in range(max(map(len, solo))):
        for play, expected in zip(plays, solo, strict=True):
            assert next(play, None) == (expected[index] if index < len(expected) else None)
    assert random.getstate() == before


def test_states_and_text_do_not_depend_on_the_hash_seed():
    script = f"""
import hashlib, random
from afterplay.adapters.games.loading import load_game

for name in {[*FULL, *LISTED, *OPENINGS]}:
    match, rng, digest = load_game(name).start(5), random.Random(5), hashlib.sha256()
    for _ in range(20):
        turn = match.turn()
        step = match.play(match.read(rng.choice(turn.moves or [{OPENINGS}[name]])))
        digest.update(repr((turn, step, match.state())).encode())
        if step.outcome:
            break
    print(name, digest.hexdigest())
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first.splitlines() == second.splitlines()


@pytest.mark.parametrize("name", FULL)
def test_a_prefix_reaches_the_same_state_and_turn_without_being_asked_for_turns(name):
    game = load_game(name)
    turns, moves, _, states = zip(*random_play(game, 3), strict=True)
    for length in range(1, len(moves)):
        match = after(game, 3, moves[:length])
        assert (match.state(), match.turn(), match.turn()) == (states[length - 1], *[turns[length]] * 2)


@pytest.mark.parametrize("name", FULL)
def test_every_listed_move_is_legal_and_equal_situations_list_the_same(name):
    game, listed = load_game(name), {}
    for seed in range(2 if name == "Briscola-v0" else 12):
        played = []
        for turn, move, _, _ in random_play(game, seed):
            for action in turn.moves:
                match = after(game, seed, played)
                assert match.read(f"Hmm. {action.upper()}") == Move(action)
                assert match.play(Move(action)).legal
            assert turn.situation is None or listed.setdefault(turn.situation, turn.moves) == turn.moves
            played.append(move)


@pytest.mark.parametrize(
    "name", [*FIVE[3:], "IteratedPrisonersDilemma-v0", "NewRecruit-v0", "SimpleBlindAuction-v0"]
)
def test_whatever_a_grammar_allows_is_legal(name):
    game, rng = load_game(name), random.Random(0)
    for seed in range(30 if name == "TwoDollar-v0" else 4):
        match = game.start(seed)
        while True:
            turn = match.turn()
            reply = sample(turn.grammar, rng) if turn.grammar else rng.choice(turn.moves)
            step = match.play(match.read(reply))
            assert step.legal, reply
            if step.outcome:
                break


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("shown", ["observation", "brief", "brief and moves"])
def test_the_scripted_player_reaches_a_natural_end(name, shown):
    match, rng = load_game(name).start(1), random.Random(1)
    while True:
        turn = match.turn()
        prompt = turn.observation if shown == "observation" else f"{turn.rules}\n{turn.brief}"
        if shown == "brief and moves" and not turn.grammar:
            prompt += f"\nLegal moves: {', '.join(turn.moves)}"
        if outcome := match.play(match.read(scripted_move(prompt, rng))).outcome:
            break
    assert not outcome.forfeit


@pytest.mark.parametrize("name", VARIANTS)
def test_the_last_action_counts_and_reasoning_stays_private(name):
    match = load_game(name).start(2)
    turn = match.turn()
    move = match.read(f"My SECRET plan: not {turn.moves[0]}, but\n{turn.moves[-1]} as SECRET as ever.")
    assert move == Move(turn.moves[-1])
    match.play(move)
    assert "SECRET " not in (repr(match.turn()) + match.transcript(1 - turn.seat)).replace("YOUR SECRET ", "")


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("action", ["", "[nonsense]"])
def test_an_illegal_move_draws_a_complaint_and_more_forfeit(name, action):
    match = load_game(name).start(0)
    seat = match.turn().seat
    for _ in range(3 if name.startswith("TwoDollar") else 1):
        step = match.play(Move(action))
        assert (step.legal, step.outcome) == (False, None)
        turn = match.turn()
        assert turn.seat == seat
        assert "illegal" in turn.brief
        assert re.search("invalid move|was illegal", turn.observation)
    assert match.play(Move(action)).outcome == Outcome(1 - seat, forfeit=True)
    assert "forfeits" in match.transcript(seat)


WRONG = ["[call]", "[call]", "[99]", "[play 4]", "[Offer: 99 Ore -> 1 Wood]", "[Propose] $2.01"]


@pytest.mark.parametrize(("name", "action"), list(zip(FULL, WRONG, strict=True)))
def test_a_legal_move_wipes_out_an_illegal_one(name, action):
    match = load_game(name).start(0)
    for _ in range(3):
        wrong = match.play(Move(action))
        assert (wrong.legal, wrong.outcome) == (False, None)
        moves = match.turn().moves
        assert match.play(Move("[check]" if "[check]" in moves else moves[-1])).legal
        assert "illegal" not in match.turn().brief


@pytest.mark.parametrize("name", ["kuhn", "KuhnPoker-v0", "Briscola-v0"])
def test_payoffs_add_up_to_the_result(name):
    for seed in range(10):
        steps = [step for _, _, step, _ in random_play(load_game(name), seed)]
        gain = sum(step.payoffs[0] for step in steps if step.payoffs)
        assert steps[-1].payoffs
        assert gain == 0 or steps[-1].outcome.winner == (gain < 0)


@pytest.mark.parametrize("name", LISTED)
def test_other_games_list_legal_moves(name):
    for _, (_, _, step, _) in zip(range(60), random_play(load_game(name), 0), strict=False):
        assert step.legal


@pytest.mark.parametrize(("name", "opening"), OPENINGS.items())
def test_other_games_take_the_last_bracketed_action(name, opening):
    match = load_game(name).start(0)
    turn = match.turn()
    assert (turn.moves, bool(turn.grammar)) == ((), True)
    move = match.read(f"Perhaps [this]? No: {opening}, as [GAME] said.")
    assert move == Move(opening)
    assert match.play(move).legal

"""Our own Kuhn poker."""

import itertools
from fractions import Fraction

from afterplay.adapters.games.kuhn import Kuhn
from afterplay.events.games import Move, Outcome

THIRD = Fraction(1, 3)
# One of Kuhn's equilibria: the chance of betting or calling, by situation and card.
EQUILIBRIUM = {
    "first to act": {"J": 0, "Q": 0, "K": 0},
    "after opponent checked": {"J": THIRD, "Q": 0, "K": 1},
    "after opponent bet": {"J": 0, "Q": THIRD, "K": 1},
    "after own check and a bet": {"J": 0, "Q": THIRD, "K": 1},
}


def seed_dealing(cards):
    def dealt(seed):
        match = Kuhn().start(seed)
        return tuple(match.transcript(seat)[-2] for seat in (0, 1))

    return next(seed for seed in itertools.count() if dealt(seed) == cards)


def first_hand_value(seed, actions=()):
    match = Kuhn().start(seed)
    for action in actions:
        if payoffs := match.play(Move(action)).payoffs:
            assert sum(payoffs) == 0
            return payoffs[0]
    turn = match.turn()
    card, situation = turn.situation.removeprefix("holding ").split(", ")
    bold = EQUILIBRIUM[situation][card]
    return sum(
        (bold if move in ("[bet]", "[call]") else 1 - bold) * first_hand_value(seed, (*actions, move))
        for move in turn.moves
    )


def test_the_first_player_loses_an_eighteenth_at_equilibrium():
    values = [first_hand_value(seed_dealing(cards)) for cards in itertools.permutations("JQK", 2)]
    assert Fraction(sum(values), 6) == Fraction(-1, 18)


def test_the_first_player_alternates_and_most_chips_wins():
    match = Kuhn().start(0)
    openers = []
    for _ in range(3):
        openers.append(match.turn().seat)
        match.play(Move("[bet]"))
        step = match.play(Move("[fold]"))
    assert openers == [0, 1, 0]
    assert step.outcome == Outcome(winner=0)


def test_the_opponents_card_is_hidden_and_stays_so_after_a_fold():
    matches = [Kuhn().start(seed_dealing(("Q", other))) for other in "JK"]
    assert matches[0].turn() == matches[1].turn()
    for match in matches:
        match.play(Move("[bet]"))
        match.play(Move("[fold]"))
    assert len({match.transcript(0).partition("Hand 2")[0] for match in matches}) == 1

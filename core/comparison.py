"""From the outcomes of a held-out evaluation to its result."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from ..events.games import ArmPlayed, Outcome
from ..events.runs import Arm, Result
from ..events.tasks import ArmScored, Card
from .statistics import Interval, mean_interval, rse

T = TypeVar("T")

BASELINE, LEARNED = "baseline", "learned"


def letter(outcome: Outcome | None, seat: int) -> str:
    """How a game went for `seat`, as in `ArmPlayed.outcomes`."""
    if outcome is None:
        return "v"
    if outcome.winner is None:
        return "d"
    return "w" if outcome.winner == seat else "f" if outcome.forfeit else "l"


def game_result(repeats: Sequence[Sequence[ArmPlayed]]) -> Result:
    opponents = tuple(dict.fromkeys(arm.opponent for arm in repeats[0]))
    whole = replace(_over_repeats(_games, repeats), against=opponents)
    each = {name: _games([[a for a in arms if a.opponent == name] for arms in repeats]) for name in opponents}
    return replace(whole, opponents=each if len(each) > 1 else {})


def task_result(repeats: Sequence[Sequence[ArmScored]], cards: Sequence[Card], success: float) -> Result:
    def scored(some: Sequence[Sequence[ArmScored]], domain: str | None = None) -> Result:
        """Every repeat takes the same tasks, so a task's results form one cluster."""
        tasks = [at for at, card in enumerate(cards) if domain in (None, card.domain)]
        arms = [
            {arm.arm: "".join(_mark(arm.rewards[at], success) for at in tasks) for arm in arms}
            for arms in some
        ]
        return _compare([(letters, range(len(tasks))) for letters in arms])

    domains = sorted({card.domain for card in cards if card.domain})
    each = {domain: scored(repeats, domain) for domain in domains}
    return replace(_over_repeats(scored, repeats), domains=each if len(each) > 1 else {})


def _mark(reward: float | None, success: float) -> str:
    return "v" if reward is None else "w" if reward >= success else "l"


def _over_repeats(score: Callable[[Sequence[T]], Result], repeats: Sequence[T]) -> Result:
    if len(repeats) == 1:
        return score(repeats)
    parts = tuple(score([repeat]) for repeat in repeats)
    spread = rse([part.score for part in parts if part.score is not None])
    return replace(score(repeats), repeats=parts, rse=None if spread is None else round(spread, 2))


def _games(repeats: Sequence[Sequence[ArmPlayed]]) -> Result:
    """Games 2k and 2k+1 of a repeat share a deal, against every opponent, so all of them form one cluster."""
    return _compare(
        [
            (
                {arm.arm: arm.outcomes for arm in arms if arm.opponent == first.opponent},
                [(repeat, game // 2) for game in range(len(first.outcomes))],
            )
            for repeat, arms in enumerate(repeats)
            for first in arms
            if first.arm == BASELINE
        ]
    )


def _compare(series: Sequence[tuple[Mapping[str, str], Iterable[Hashable]]]) -> Result:
    """Each series has every arm's outcomes as letters, and the cluster of each position."""
    clusters: dict[Hashable, list[tuple[str, str]]] = {}
    letters: dict[str, str] = {}
    for arms, names in series:
        for name, old, new in zip(names, arms[BASELINE], arms.get(LEARNED, arms[BASELINE]), strict=True):
            if (old, new) != ("v", "v"):
                clusters.setdefault(name, []).append((old, new))
        for arm, outcomes in arms.items():
            letters[arm] = letters.get(arm, "") + outcomes
    tallies = {name: _tally(outcomes) for name, outcomes in letters.items()}
    found = Result(score=None, score_ci95=None, baseline=None, gain=None, gain_ci95=None, n=0, arms=tallies)
    scored = [pairs for each in clusters.values() if (pairs := [pair for pair in each if "v" not in pair])]
    if not scored:
        return found
    score, (low, high) = mean_interval([[new == "w" for _, new in each] for each in scored], 0, 1)
    pairs = sum(map(len, scored))
    found = replace(found, score=round(score, 4), score_ci95=(round(low, 4), round(high, 4)), n=pairs)
    if LEARNED not in letters:
        return found
    baseline = sum(old == "w" for each in scored for old, _ in each) / pairs
    # What was learned can itself cause voids, so the interval allows for each having gone either way.
    gain, (low, high) = _gain(scored, "w", "w")
    low, high = (
        min(low, _gain(clusters.values(), "wv", "w")[1][0]),
        max(high, _gain(clusters.values(), "w", "wv")[1][1]),
    )
    return replace(
        found, baseline=round(baseline, 4), gain=round(gain, 4), gain_ci95=(round(low, 4), round(high, 4))
    )


def _gain(clusters: Iterable[list[tuple[str, str]]], old_wins: str, new_wins: str) -> tuple[float, Interval]:
    return mean_interval(
        [[(new in new_wins) - (old in old_wins) for old, new in each] for each in clusters], -1, 1
    )


def _tally(outcomes: str) -> Arm:
    wins, draws, losses, forfeits, voided = map(outcomes.count, "wdlfv")
    return Arm(wins, draws, losses + forfeits, forfeits, voided)

"""From the outcomes of a held-out evaluation to its result."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..events.games import ArmPlayed, Outcome
from ..events.runs import Arm, Result
from .statistics import mean_interval, rse

BASELINE, LEARNED = "baseline", "learned"


def letter(outcome: Outcome | None, seat: int) -> str:
    """How a game went for `seat`, as in `ArmPlayed.outcomes`."""
    if outcome is None:
        return "v"
    if outcome.winner is None:
        return "d"
    return "w" if outcome.winner == seat else "f" if outcome.forfeit else "l"


def result(repeats: Sequence[Sequence[ArmPlayed]]) -> Result:
    opponents = tuple(dict.fromkeys(arm.opponent for arm in repeats[0]))
    whole = replace(_pooled(repeats), against=opponents)
    if len(opponents) > 1:
        each = {
            name: _pooled([[a for a in arms if a.opponent == name] for arms in repeats]) for name in opponents
        }
        whole = replace(whole, opponents=each)
    if len(repeats) > 1:
        parts = tuple(_pooled([arms]) for arms in repeats)
        spread = rse([part.score for part in parts if part.score is not None])
        whole = replace(whole, repeats=parts, rse=None if spread is None else round(spread, 2))
    return whole


def _pooled(repeats: Sequence[Sequence[ArmPlayed]]) -> Result:
    """Games 2k and 2k+1 share a deal, against every opponent, so all of them form one cluster."""
    deals: dict[tuple[int, int], list[tuple[bool, bool]]] = {}
    letters: dict[str, str] = {}
    for repeat, arms in enumerate(repeats):
        before = {arm.opponent: arm.outcomes for arm in arms if arm.arm == BASELINE}
        after = {arm.opponent: arm.outcomes for arm in arms if arm.arm == LEARNED} or before
        for opponent in before:
            for game, pair in enumerate(zip(before[opponent], after[opponent], strict=True)):
                if "v" not in pair:
                    deals.setdefault((repeat, game // 2), []).append((pair[0] == "w", pair[1] == "w"))
        for arm in arms:
            letters[arm.arm] = letters.get(arm.arm, "") + arm.outcomes
    tallies = {name: _tally(outcomes) for name, outcomes in letters.items()}
    found = Result(score=None, score_ci95=None, baseline=None, gain=None, gain_ci95=None, n=0, arms=tallies)
    if not deals:
        return found
    score, (low, high) = mean_interval([[new for _, new in deal] for deal in deals.values()], 0, 1)
    pairs = sum(map(len, deals.values()))
    found = replace(found, score=round(score, 4), score_ci95=(round(low, 4), round(high, 4)), n=pairs)
    if LEARNED not in letters:
        return found
    gain, (low, high) = mean_interval([[new - old for old, new in deal] for deal in deals.values()], -1, 1)
    baseline = sum(old for deal in deals.values() for old, _ in deal) / pairs
    interval = (round(low, 4), round(high, 4))
    return replace(found, baseline=round(baseline, 4), gain=round(gain, 4), gain_ci95=interval)


def _tally(outcomes: str) -> Arm:
    wins, draws, losses, forfeits, voided = map(outcomes.count, "wdlfv")
    return Arm(wins, draws, losses + forfeits, forfeits, voided)

"""What the paper measures in each epoch."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from statistics import StatisticsError, correlation, fmean

from ...events.tasks import EpochEnded
from ..statistics import mean_interval
from .retrieval import has_q
from .state import Episode, State


def _mean(values: Iterable[float]) -> float | None:
    values = list(values)
    return round(fmean(values), 4) if values else None


def epoch_metrics(
    state: State, epoch: int, episodes: Sequence[Episode], solved: float, calls: int, noise: Counter[str]
) -> EpochEnded:
    """`solved` is the share of tasks that have ever succeeded, and `noise` the positive updates of each blank."""
    holdings = list(state.holdings())
    # A trajectory that holds two coordinates is one memory, and both get the same updates.
    held = {each.memory: each for *_, each in holdings}
    valued = list(held.values()) if has_q(state) else []
    successes = [[float(state.succeeded(episode))] for episode in episodes]
    interval = mean_interval(successes, 0, 1)[1] if successes else None
    point_biserial = None
    with suppress(StatisticsError):
        outcomes = [float(state.succeeded(state.episodes[each.memory])) for each in valued]
        point_biserial = round(correlation([each.q for each in valued], outcomes), 4) + 0.0
    return EpochEnded(
        epoch=epoch,
        episodes=len(episodes),
        success=_mean(success for (success,) in successes),
        success_ci95=interval and (round(interval[0], 4), round(interval[1], 4)),
        cumulative_success=round(solved, 4),
        mean_steps=_mean(episode.steps for episode in episodes),
        calls=calls,
        memories=len(held),
        cold_q=_mean(each.updates == 0 for each in valued),
        feedback_density=_mean(each.updates for each in valued),
        q_correlation=point_biserial,
        occupancy=dict(sorted(Counter(c for _, c, _ in holdings).items()))
        if state.settings.policy == "romerl"
        else {},
        noise_updates=_mean(noise.values()),
        noise_share=_mean(memory in noise for memory in held) if noise else None,
    )

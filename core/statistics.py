"""Intervals and spreads for held-out scores."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

Interval = tuple[float, float]

_T_975 = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}


def student_t(freedom: int) -> float:
    """The 97.5% quantile. From 5 degrees on, a Cornish-Fisher expansion is good to 0.01."""
    return _T_975.get(freedom) or 1.95996 + 2.37227 / freedom + 2.8225 / freedom**2 + 2.556 / freedom**3


def mean_interval(clusters: Sequence[Sequence[float]], low: float, high: float) -> tuple[float, Interval]:
    """The mean of values in [low, high] and its 95% interval. Values within a cluster may be correlated.

    The variance also counts half a cluster at each bound, as Agresti and Min do for paired proportions.
    Without that, a small sample that happens to agree with itself would claim certainty.
    """
    total = sum(map(len, clusters))
    mean = sum(map(sum, clusters)) / total
    size = len(clusters)
    if size < 2:
        return mean, (low, high)
    squares = sum((sum(cluster) - mean * len(cluster)) ** 2 for cluster in clusters)
    squares += ((high - mean) ** 2 + (low - mean) ** 2) / 2 * (total / size) ** 2
    half = student_t(size - 1) * math.sqrt(squares * size / (size - 1)) / total
    return mean, (max(mean - half, low), min(mean + half, high))


def rse(scores: Sequence[float]) -> float | None:
    """The relative standard error of independent runs, in percent: 100 std / (mean sqrt(n))."""
    if len(scores) < 2 or not fmean(scores):
        return None
    return 100 * stdev(scores) / (fmean(scores) * math.sqrt(len(scores)))

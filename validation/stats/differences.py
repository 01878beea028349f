"""Tests of a difference between independent groups.

scipy.stats and statsmodels have these too, and the tests compare with them. Importing either would take a fifth of
the time that a whole study on score tables is allowed.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from device.schema import Frozen
from validation.stats.estimate import Floats, Integers


class Shift(Frozen):
    """Two samples of scores, and the Kolmogorov-Smirnov test of their having one distribution."""

    median_a: float | None
    median_b: float | None
    statistic: float | None = None
    """The largest gap between the two cumulative distributions."""
    p_value: float | None = None


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]


def group_difference(x: int, n: int, x_rest: int, n_rest: int) -> float:
    """Fisher's two-sided p-value for `x` of `n` against `x_rest` of `n_rest`."""
    possible, chances = _tables(x + x_rest, n, n_rest)
    # Tables that are equally likely can differ in the last digits.
    return min(1.0, float(chances[chances <= chances[possible == x] * (1 + 1e-7)].sum()))


def mean_difference(a: Floats, b: Floats) -> float | None:
    """Welch's two-sided p-value for the means of the finite values; `None` where there is no spread to go by."""
    a, b = np.sort(a[np.isfinite(a)]), np.sort(b[np.isfinite(b)])
    if min(len(a), len(b)) < 2 or not (np.ptp(a) or np.ptp(b)):
        return None
    variances = np.array([a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)])
    freedom = 1 / np.sum((variances / variances.sum()) ** 2 / [len(a) - 1, len(b) - 1])
    return 2 * float(special.stdtr(freedom, -abs(a.mean() - b.mean()) / math.sqrt(variances.sum())))


def score_shift(a: Floats, b: Floats) -> Shift:
    a, b = np.sort(a[np.isfinite(a)]), np.sort(b[np.isfinite(b)])
    median_a, median_b = (float(np.median(scores)) if len(scores) else None for scores in (a, b))
    if median_a is None or median_b is None:
        return Shift(median_a=median_a, median_b=median_b)
    both = np.append(a, b)
    gap = np.abs(np.searchsorted(a, both, "right") / len(a) - np.searchsorted(b, both, "right") / len(b)).max()
    root = math.sqrt(len(a) * len(b) / len(both))
    p_value = special.kolmogorov(gap * (root + 0.12 + 0.11 / root))  # Stephens's correction for small samples.
    return Shift(median_a=median_a, median_b=median_b, statistic=gap, p_value=p_value)


def more_often(x: int, n: int, x_rest: int, n_rest: int) -> float:
    """Fisher's one-sided p-value for `x` of `n` being a higher rate than `x_rest` of `n_rest`."""
    possible, chances = _tables(x + x_rest, n, n_rest)
    return min(1.0, float(chances[possible >= x].sum()))


def _tables(hits: int, n: int, n_rest: int) -> tuple[Integers, Floats]:
    """How many of the hits can fall among the first `n`, and the chance of each number."""
    possible = np.arange(max(0, hits - n_rest), min(n, hits) + 1)
    cells = np.array([possible, n - possible, hits - possible, n_rest - hits + possible])
    return possible, special.softmax(-special.gammaln(cells + 1).sum(axis=0))

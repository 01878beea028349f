"""Tests of a difference between independent groups."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from device.schema import Frozen
from validation.stats.estimate import Floats


class Shift(Frozen):
    """Two samples of scores, and the Kolmogorov-Smirnov test of their having one distribution."""

    median_a: float | None
    median_b: float | None
    statistic: float | None = None
    """The largest gap between the two cumulative distributions."""
    p_value: float | None = None


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given. statsmodels has them too, but takes long to import."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]


def group_difference(x: int, n: int, x_rest: int, n_rest: int) -> float:
    """Fisher's two-sided p-value for `x` of `n` against `x_rest` of `n_rest`."""
    return float(stats.fisher_exact(np.array([[x, n - x], [x_rest, n_rest - x_rest]])).pvalue)


def score_shift(a: Floats, b: Floats) -> Shift:
    a, b = a[np.isfinite(a)], b[np.isfinite(b)]
    median_a, median_b = (float(np.median(scores)) if len(scores) else None for scores in (a, b))
    if median_a is None or median_b is None:
        return Shift(median_a=median_a, median_b=median_b)
    test = stats.ks_2samp(a, b)
    return Shift(median_a=median_a, median_b=median_b, statistic=test.statistic, p_value=test.pvalue)

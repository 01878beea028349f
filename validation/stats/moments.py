"""Intervals for smooth functions of a few means, such as a mean difference, a correlation or a slope.

The jackknife gives the standard error, in one pass over the cases. Student's interval on it is far too liberal when
errors are skewed or grow with the level: a sample that misses the rare large errors looks both better and steadier
than the device is. So each side reaches further, by an amount that fades as the study grows.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from validation.stats.estimate import Floats, tail

Statistic = Callable[[Floats, int], Floats]
"""From the means of some terms, one term to a row, and the number of cases behind them."""


class Widening(NamedTuple):
    """The weights of what makes a bound reach further. They were set by simulation: see docs/evidence.md."""

    always: float
    skew: float
    tails: float


FOR_MEANS = Widening(always=2.5, skew=1.5, tails=0)
FOR_SQUARES = Widening(always=3.8, skew=2.25, tails=38)
"""A statistic of squared errors depends far more on their tails than a mean does."""
HEAVIEST_TAILS = 0.4


class Jackknife(NamedTuple):
    """A statistic, and the standard deviation and skewness of the cases' influence on it."""

    value: float
    spread: float
    skew: float

    @classmethod
    def of(cls, value: float, left_out: Floats) -> Self:
        """From the statistic without each case in turn."""
        influence = (len(left_out) - 1) * (left_out.mean() - left_out)
        if not influence.std():
            return cls(value, 0.0, 0.0)
        return cls(value, float(influence.std(ddof=1)), float(np.mean((influence / influence.std()) ** 3)))

    def reaches(self, cases: int, widening: Widening, tails: float, confidence: float) -> tuple[float, float]:
        """How far the interval goes below and above the value, in a study of so many cases."""
        root = math.sqrt(cases)
        half = -float(special.stdtrit(cases - 1, tail(confidence))) * self.spread / root

        def reach(skew: float) -> float:
            # Past this skew, one large error has been seen, and the standard error already speaks of it.
            weight = widening.always + widening.skew * min(max(skew, 0), root / 2) + widening.tails * tails
            return half * (1 + weight / root * (1 + (30 / max(cases, 20)) ** 2))

        return reach(-self.skew), reach(self.skew)


def leave_each_out(statistic: Statistic, terms: Floats) -> tuple[float, Floats]:
    """The statistic of all cases, and without each one. Where it is undefined it is not finite."""
    cases, totals = terms.shape[1], terms.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        return float(statistic(totals / cases, cases)[0]), statistic((totals - terms) / (cases - 1), cases - 1)


def heavy_tails(errors: Floats) -> Floats:
    """By how much the standard deviation over the mean deviation (Geary's ratio) exceeds that of normal errors.

    Along the last axis. Where no error has been seen, the errors that there are count as rare and large.
    """
    deviation = np.abs(errors - errors.mean(axis=-1, keepdims=True)).mean(axis=-1)
    ratio = np.divide(errors.std(axis=-1), deviation, out=np.full(deviation.shape, np.inf), where=deviation > 0)
    return np.asarray(np.clip(ratio - math.sqrt(math.pi / 2), 0, HEAVIEST_TAILS))

"""Intervals from each case's influence on an estimate, and the difference of two such estimates on the same cases."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from validation.stats.auc import Spread, half_width
from validation.stats.estimate import Estimate, Floats, tail
from validation.stats.paired import Paired, skewed_reach


class Influenced(NamedTuple):
    """An estimate, and what a paired difference needs to know about it."""

    estimate: Estimate
    influences: Floats | None = None
    """How far each case moves the estimate. Their squares add up to its variance."""
    cases: int = 0
    """The cases, or the events, that the variance rests on."""
    gross: tuple[float, float] = (0, 0)
    """How far down and up one case could move it, were the device grossly wrong or right there."""

    @classmethod
    def undefined(cls, reason: str) -> "Influenced":
        return cls(Estimate(reason=reason))


def reach_up(influences: Floats, added: float, confidence: float) -> float:
    """How far above an estimate its limit lies, with one added case that has the influence `added`.

    The Bayesian bootstrap gives each case an exponential weight. This is its quantile from the first three moments,
    which for a count of rare events is the exact Poisson limit.
    """
    moves = np.append(influences, added)
    variance = float(np.sum(moves**2))
    if variance == 0:
        return 0.0
    skew = max(2 * float(np.sum(moves**3)) / variance**1.5, 1e-3)
    shape = 4 / skew**2
    return added + math.sqrt(variance / shape) * (float(special.gammainccinv(shape, tail(confidence))) - shape)


def paired_difference(first: Influenced, second: Influenced, confidence: float) -> Paired:
    """The first less the second. Each limit is the furthest of three.

    One is recovered from the two intervals and their correlation (MOVER), and one follows the skew of the cases'
    influences. The third allows for a few gross cases that were not drawn, so like devices do not get no width.
    """
    a, b = first.estimate, second.estimate
    if a.value is None or b.value is None:
        return Paired(first=a, second=b, difference=Estimate(reason=a.reason if a.value is None else b.reason))
    value = a.value - b.value
    if first.influences is None or second.influences is None or None in (a.lower, a.upper, b.lower, b.upper):
        return Paired(first=a, second=b, difference=Estimate(value=value, reason=a.reason or b.reason))
    moves = first.influences - second.influences
    variance, cases = float(np.sum(moves**2)), max(min(first.cases, second.cases), 2)
    half = half_width(confidence, Spread(variance * cases / (cases - 1), cases))
    scale = float(np.linalg.norm(first.influences) * np.linalg.norm(second.influences))
    correlation = float(first.influences @ second.influences) / scale if scale else 0.0
    unseen = -math.log(tail(confidence))

    def reach(sign: int, own: float, other: float, gross: float) -> float:
        recovered = math.sqrt(max(own**2 + other**2 - 2 * correlation * own * other, 0))
        skewed = skewed_reach(half, variance, sign * float(np.sum(moves**3))) if half else 0.0
        return max(recovered, skewed, unseen * gross)

    (a_down, a_up), (b_down, b_up) = _reaches(a), _reaches(b)
    lower = value - reach(-1, a_down, b_up, max(first.gross[0], second.gross[1]))
    upper = value + reach(1, a_up, b_down, max(first.gross[1], second.gross[0]))
    return Paired(first=a, second=b, difference=Estimate(value=value, lower=lower, upper=upper))


def _reaches(estimate: Estimate) -> tuple[float, float]:
    assert estimate.value is not None and estimate.lower is not None and estimate.upper is not None
    return estimate.value - estimate.lower, estimate.upper - estimate.value


def as_seen(influences: Floats) -> tuple[float, float]:
    """For an estimate with no bound on what one case can do: the most that any case did, either way."""
    most = float(np.abs(influences).max())
    return most, most

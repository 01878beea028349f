"""A regression's coefficient with its profile likelihood interval, which still has one limit where the fit has none."""

import math
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from validation.stats.estimate import Floats, tail

STEPS = 60
LONGEST_STEP = 3.0
"""Terms are indicators or have a standard deviation of 1, so a longer step has left the data behind."""
FLAT = 1e-6
"""With less information than this, a coefficient is on its way to infinity."""


class Height(NamedTuple):
    """A concave log likelihood at some coefficients."""

    value: float
    gradient: Floats
    information: Floats


class Regression(Protocol):
    @property
    def terms(self) -> Floats:
        """One row for each case."""

    def height(self, coefficients: Floats) -> Height: ...

    def residuals(self, coefficients: Floats) -> Floats:
        """Each case's part of the gradient."""


class Coefficient(NamedTuple):
    """Any of the three numbers may be infinite, and then there are no influences."""

    value: float
    lower: float
    upper: float
    influences: Floats | None


def coefficient(model: Regression, term: int, events: int, confidence: float) -> Coefficient:
    """The interval is widened in three ways for small samples and for a model that fits badly.

    Half an event is moved against each limit, as a continuity correction. Student's t stands for the normal quantile,
    on the events or on the few cases that drive the variance. And that is stretched wherever the sandwich variance
    exceeds the model's.
    """
    size = model.terms.shape[1]
    chosen = np.eye(size)[term]
    best, top = _climb(model, np.zeros(size), np.zeros(size))
    freedom = max(events - size, 1)
    covariance = _inverse(top.information)[term]
    if covariance[term] > 1 / FLAT:
        start, quantile = np.zeros(size), float(-special.stdtrit(freedom, tail(confidence)))
        lower, upper = (_limit(model, start, term, side * chosen / 2, quantile) for side in (-1, 1))
        return Coefficient(math.copysign(math.inf, best[term]), lower, upper, None)
    influences = model.residuals(best) @ covariance
    sandwich = float(np.sum(influences**2))
    satterthwaite = 2 * sandwich**2 / float(np.sum(influences**4)) if sandwich > FLAT**2 else freedom
    quantile = float(-special.stdtrit(min(freedom, satterthwaite), tail(confidence)))
    quantile *= math.sqrt(max(1, sandwich / covariance[term]))
    lower, upper = (_limit(model, best, term, side * chosen / 2, quantile) for side in (-1, 1))
    return Coefficient(float(best[term]), lower, upper, influences)


def _inverse(information: Floats) -> Floats:
    """The ridge keeps a term that the data say nothing about from spoiling the others."""
    ridge = 1e-10 + 1e-13 * information.diagonal().max(initial=0)
    return np.asarray(np.linalg.inv(information + ridge * np.eye(len(information))), dtype=np.float64)


def _climb(model: Regression, start: Floats, tilt: Floats, held: int | None = None) -> tuple[Floats, Height]:
    """Newton's method on the log likelihood plus `tilt` times the coefficients, one of which may be held."""

    def tilted(at: Floats) -> Height:
        value, gradient, information = model.height(at)
        return Height(value + float(tilt @ at), gradient + tilt, information)

    free = np.arange(len(start)) != held
    at, here = start, tilted(start)
    for _ in range(STEPS):
        step = np.zeros(len(at))
        step[free] = _inverse(here.information[free][:, free]) @ here.gradient[free]
        if step @ here.gradient < 1e-13:
            break
        step *= min(1, LONGEST_STEP / np.abs(step).max())
        there = tilted(at + step)
        while not there.value >= here.value - 1e-12 * abs(here.value) and np.abs(step).max() > 1e-9:
            step /= 2
            there = tilted(at + step)
        if not math.isfinite(there.value):
            break
        at, here = at + step, there
    return at, here


def _limit(model: Regression, start: Floats, term: int, tilt: Floats, quantile: float) -> float:
    """Where the tilted profile has fallen by half the squared quantile, on the side of the tilt."""
    side = float(np.sign(tilt[term]))
    at, top = _climb(model, start, tilt)
    covariance = _inverse(top.information)[term]
    if covariance[term] > 1 / FLAT or abs(top.gradient[term]) > 1e-3:
        return side * math.inf
    move = side * quantile * math.sqrt(covariance[term])
    for _ in range(STEPS):
        at = at + float(np.clip(move, -LONGEST_STEP, LONGEST_STEP)) * covariance / covariance[term]
        at, here = _climb(model, at, tilt, held=term)
        move = (top.value - quantile**2 / 2 - here.value) / here.gradient[term]
        if not math.isfinite(move):
            break
        if abs(move) < 1e-5:
            return float(at[term] + move)
    return side * math.inf

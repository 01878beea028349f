"""Synthetic cohorts that are followed for an event, and how often each interval passes a device at its own limit.

A metric's true value is its estimate on a cohort so large that the remaining error does not matter.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from validation.stats.c_index import c_index
from validation.stats.cox import hazard_ratio
from validation.stats.follow_up import CENSORED, COMPETING, EVENT, FollowUp, risk_among
from validation.stats.paired import paired_difference
from validation.stats.probabilities import brier, logistic_slope, observed_over_expected, survival_slope

HORIZON, POPULATION = 1.0, 400_000


class Setting(NamedTuple):
    hazard: float = 0.5
    """Of the event, for a median case."""
    effect: float = 0.8
    """The log hazard ratio for one standard deviation of prognosis."""
    loss: float = 0.4
    """The hazard of being censored."""
    competing: float = 0
    gross: float = 0
    """The share of cases whose score has nothing to do with them, and is extreme."""
    cut: float = 0
    """Where the high category begins, in standard deviations."""
    visits: int = 0
    """Times are rounded up to so many visits before the horizon."""
    binary: bool = False


SETTINGS = {
    "ordinary": Setting(),
    "heavy censoring": Setting(loss=2.2),
    "few events": Setting(hazard=0.07),
    "nearly perfect": Setting(effect=4),
    "competing events": Setting(competing=0.6),
    "gross errors": Setting(effect=2, gross=0.04),
    "rare category": Setting(cut=1.3),
    "tied times": Setting(visits=4),
    "binary": Setting(binary=True, effect=1.3),
    "binary, few events": Setting(binary=True, hazard=0.07),
    "binary, nearly perfect": Setting(binary=True, effect=6),
    "binary, gross errors": Setting(binary=True, effect=3, gross=0.04),
    "binary, no signal": Setting(binary=True, gross=1),
}
CHANGES = {"noisier": (0.6, 0), "nearly the same": (0.1, 0), "gross errors": (0.05, 0.04)}
"""A second device: the noise that it adds to the first one's scores, and its share of gross errors."""


class Drawn(NamedTuple):
    follow_up: FollowUp
    scores: np.ndarray
    """In standard deviations of prognosis."""
    adjusting: np.ndarray


def spoil(random, scores, noise, gross):
    noisy = (scores + noise * random.normal(size=len(scores))) / np.hypot(1, noise)
    return np.where(random.random(len(scores)) < gross, random.choice([-2, 2], len(scores)), noisy)


def draw(random, cases, setting):
    prognosis = random.normal(size=cases)
    adjusting = np.column_stack([prognosis + 1.5 * random.normal(size=cases), random.random((cases, 2)) < 0.3])
    scores = spoil(random, prognosis, 0, setting.gross)
    if setting.binary:
        return Drawn(FollowUp.of_labels(random.random(cases) < probabilities(prognosis, setting)), scores, adjusting)
    clocks = random.exponential(size=(3, cases))
    clocks[CENSORED] /= setting.loss
    clocks[EVENT] /= setting.hazard * np.exp(setting.effect * prognosis)
    clocks[COMPETING] /= max(setting.competing, 1e-12)
    times = np.ceil(clocks.min(axis=0) * setting.visits) / setting.visits if setting.visits else clocks.min(axis=0)
    return Drawn(FollowUp(times, clocks.argmin(axis=0)).until(HORIZON), scores, adjusting)


def probabilities(scores, setting):
    hazard = setting.hazard * np.exp(setting.effect * scores)
    if setting.binary:
        return special.expit(np.log(hazard))
    return -np.expm1(-(hazard + setting.competing)) * hazard / (hazard + setting.competing)


def measure(metric, drawn, scores, setting, confidence=0.95):
    follow_up, high = drawn.follow_up, scores >= setting.cut
    match metric:
        case "c_index":
            return c_index(follow_up, scores, confidence)
        case "low risk" | "high risk":
            return risk_among(follow_up, high == (metric == "high risk"), HORIZON, confidence)
        case "hazard_ratio":
            return hazard_ratio(follow_up, high.astype(int), 1, confidence)
        case "adjusted_hazard_ratio":
            return hazard_ratio(follow_up, high.astype(int), 1, confidence, drawn.adjusting)
    slope = logistic_slope if setting.binary else survival_slope
    statistic = {"brier": brier, "observed_over_expected": observed_over_expected, "calibration_slope": slope}[metric]
    return statistic(follow_up, HORIZON, probabilities(scores, setting), confidence)


def metrics(setting):
    of_time = ["c_index", "low risk", "high risk", "hazard_ratio", "adjusted_hazard_ratio"]
    return [*([] if setting.binary else of_time), "brier", "observed_over_expected", "calibration_slope"]


def estimate(random, metric, cases, setting, change=None, confidence=0.95):
    """Of one device, or with `change`, of a second device less the first."""
    drawn = draw(random, cases, setting)
    found = measure(metric, drawn, drawn.scores, setting, confidence)
    if change is None:
        return found.estimate
    changed = measure(metric, drawn, spoil(random, drawn.scores, *CHANGES[change]), setting, confidence)
    return paired_difference(changed, found, confidence).difference


@cache
def truth(metric, setting, change=None, cases=POPULATION):
    return estimate(np.random.default_rng(1), metric, cases, setting, change).value


def passes(metric, cases, setting, repeats, change=None, population=POPULATION, confidence=0.95):
    """The share of studies whose lower limit is above the truth, and the share whose upper limit is below it."""
    random, limit = np.random.default_rng(0), truth(metric, setting, change, population)
    found = [estimate(random, metric, cases, setting, change, confidence) for _ in range(repeats)]
    return (
        float(np.mean([each.lower is not None and each.lower >= limit for each in found])),
        float(np.mean([each.upper is not None and each.upper <= limit for each in found])),
    )


def widening(metric, cases, setting, repeats, change=None):
    """The median width against the textbook's: 1.96 standard errors each way, on the log scale for a hazard ratio."""
    random, ratios = np.random.default_rng(0), []
    for _ in range(repeats):
        drawn = draw(random, cases, setting)
        first = measure(metric, drawn, drawn.scores, setting)
        found, influences = first.estimate, first.influences
        if change:
            second = measure(metric, drawn, spoil(random, drawn.scores, *CHANGES[change]), setting)
            found = paired_difference(second, first, 0.95).difference
        if None in (found.value, found.lower, found.upper):
            continue
        half = 1.96 * np.linalg.norm(second.influences - influences if change else influences)
        on_log_scale = "hazard_ratio" in metric and not change
        textbook = 2 * found.value * np.sinh(half / found.value) if on_log_scale else 2 * half
        ratios.append((found.upper - found.lower) / textbook if textbook else np.inf)
    return float(np.median(ratios))

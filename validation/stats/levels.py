"""The metrics of a device that calls one of several levels, such as a grade or a tumour type.

A question about some levels against the rest is a binary one: `against_rest` turns it into that.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from device.decision import Call
from validation.stats.agreement import Pairs
from validation.stats.clustered import pooled_proportion
from validation.stats.confusion import (
    NO_LEVEL,
    BalancedAccuracy,
    Kappa,
    TableStatistic,
    clustered_kappa,
    confusion,
    cross,
    table_difference,
    table_estimate,
)
from validation.stats.estimate import Bools, Estimate, Floats, Integers, Intervals, Texts, proportion
from validation.stats.paired import Answers, Paired, compare

KAPPAS = {"kappa": Kappa(), "linear_kappa": Kappa("linear"), "quadratic_kappa": Kappa("quadratic")}
OF_THE_TABLE: dict[str, TableStatistic] = {"balanced_accuracy": BalancedAccuracy(), **KAPPAS}
OF_THE_STEPS: dict[str, Callable[[Integers], Bools]] = {
    "accuracy": lambda steps: steps == 0,
    "within_one": lambda steps: abs(steps) <= 1,
    "overgrading": lambda steps: steps > 0,
    "undergrading": lambda steps: steps < 0,
}
"""Shares of the cases with a result, by how many levels the call is above the reference."""
NO_RESULTS = "no cases with a result"


class Graded(NamedTuple):
    """The reference's level and the device's, for each case."""

    levels: int
    reference: Integers
    calls: Integers


def level_metric(metric: str, graded: Graded, intervals: Intervals) -> Estimate:
    """`trr`, or a metric of the table or of the steps."""
    if metric in OF_THE_TABLE:
        return table_estimate(OF_THE_TABLE[metric], confusion(*graded), intervals.confidence)
    answered = graded.calls != NO_LEVEL
    if metric == "trr":
        return proportion(int(answered.sum()), len(answered), intervals)
    hits = OF_THE_STEPS[metric]((graded.calls - graded.reference)[answered])
    return proportion(int(hits.sum()), len(hits), intervals, if_empty=NO_RESULTS)


def compare_levels(metric: str, first: Graded, second: Graded, intervals: Intervals) -> Paired:
    """Two devices on the same cases, each over its own results."""
    if metric in OF_THE_TABLE:
        a, b = level_metric(metric, first, intervals), level_metric(metric, second, intervals)
        difference = table_difference(OF_THE_TABLE[metric], cross(*first, second.calls), intervals.confidence)
        return Paired(first=a, second=b, difference=difference)

    def hits(graded: Graded) -> Answers:
        """As calls on cases that are all positive, so that a hit is a right call."""
        hit = OF_THE_STEPS.get(metric, OF_THE_STEPS["accuracy"])(graded.calls - graded.reference)
        return Answers(np.full(len(hit), np.nan), _as_calls(hit, graded.calls))

    every = np.ones(len(first.calls), dtype=bool)
    return compare("trr" if metric == "trr" else "accuracy", every, hits(first), hits(second), intervals)


def against_rest(chosen: Bools, calls: Integers) -> Texts:
    """Binary calls, in which the chosen levels are positive."""
    return _as_calls(chosen[calls], calls)


def _as_calls(positive: Bools, calls: Integers) -> Texts:
    made = np.where(positive, Call.POSITIVE.value, Call.NEGATIVE.value)
    return np.where(calls == NO_LEVEL, Call.NO_RESULT.value, made)


def two_levels(positive: Bools, calls: Texts) -> Graded:
    """Binary calls as levels, for kappa. Like accuracy, it is over the definite calls."""
    made = np.select([calls == Call.NEGATIVE.value, calls == Call.POSITIVE.value], [0, 1], NO_LEVEL)
    return Graded(2, positive.astype(np.int64), made)


def likeliest(probabilities: Floats) -> Integers:
    """The level with the largest probability, the first of equals. A case that lacks any of them has no result."""
    return np.where(np.isfinite(probabilities).all(axis=1), probabilities.argmax(axis=1), NO_LEVEL)


def cut_into_levels(scores: Floats, cut_points: Floats) -> Integers:
    """A score at a cut point takes the level above it."""
    return np.where(np.isfinite(scores), np.searchsorted(cut_points, scores, "right"), NO_LEVEL)


def repeat_metric(metric: str, levels: int, pairs: Pairs, calls: Integers, intervals: Intervals) -> Estimate:
    """Agreement between scans of a case. A scan with no result agrees with none; kappa is over pairs with two."""
    first, second = calls[pairs.first], calls[pairs.second]
    if metric in KAPPAS:
        return clustered_kappa(KAPPAS[metric], levels, first, second, pairs.case, intervals.confidence)
    agree = (abs(first - second) <= (1 if metric == "within_one" else 0)) & (np.minimum(first, second) != NO_LEVEL)
    totals = np.bincount(pairs.case, agree), np.bincount(pairs.case)
    return pooled_proportion(*totals, intervals, if_empty="no such pairs")

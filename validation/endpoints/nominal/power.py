"""What the test set's levels allow a criterion to show, before any answer is known."""

import math
from collections.abc import Iterator

import numpy as np

from validation.analysis.findings import beyond_reach, table_beyond_reach
from validation.analysis.power import TARGET_POWER
from validation.endpoints.clinical import Outlook
from validation.endpoints.nominal.biomarker import Question
from validation.findings import Finding, finding
from validation.protocol.criteria import MetricLimit
from validation.stats.confusion_power import TablePlan
from validation.stats.estimate import Integers, Intervals
from validation.stats.levels import OF_THE_TABLE
from validation.stats.power import auc_cases_needed, auc_power, cases_needed, perfect_auc_bound, power

_OF_POSITIVES = ("sensitivity", "ppv", "false_negative_rate")
_OF_NEGATIVES = ("specificity", "npv", "false_positive_rate")
_OVER_ALL_CASES = ("trr", "false_negative_rate", "false_positive_rate")


def in_classes(question: Question, sizes: Integers) -> Integers:
    """The cases at each level, or the negatives and the positives."""
    chosen = question.chosen
    return sizes if chosen is None else np.array([sizes[~chosen].sum(), sizes[chosen].sum()])


def denominator(question: Question, sizes: Integers) -> tuple[int, str]:
    """How many cases a device without errors would be judged on, and what they are."""
    if question.metric in _OF_POSITIVES:
        return int(in_classes(question, sizes)[1]), "positives"
    if question.metric in _OF_NEGATIVES:
        return int(in_classes(question, sizes)[0]), "negatives"
    return int(sizes.sum()), "cases"


def _plan(criterion: MetricLimit, sizes: Integers, ordered: bool, intervals: Intervals) -> TablePlan:
    statistic, on_estimate = OF_THE_TABLE[criterion.metric], criterion.judge == "estimate"
    return TablePlan(statistic, sizes / sizes.sum(), ordered, criterion.limit, intervals.confidence, on_estimate)


def out_of_reach(
    criterion: MetricLimit, question: Question, sizes: Integers, intervals: Intervals
) -> Iterator[Finding]:
    """Says so if even a perfect device could not meet the criterion."""
    classes, cases = in_classes(question, sizes), int(sizes.sum())
    if criterion.metric == "auc":
        negative, positive = classes.tolist()
        if criterion.judge == "bound" and perfect_auc_bound(positive, negative, intervals.confidence) < criterion.limit:
            yield finding("too-few-for-auc", criterion=criterion.id, positive=positive, negative=negative)
    elif criterion.metric not in OF_THE_TABLE:
        counted, of = denominator(question, sizes)
        yield from beyond_reach(criterion, counted, intervals, of)
    elif OF_THE_TABLE[criterion.metric].why_undefined(np.diag(classes).astype(float)):
        yield finding("too-few-levels-for-metric", criterion=criterion.id, metric=criterion.metric)
    else:
        yield from table_beyond_reach(criterion, _plan(criterion, classes, False, intervals), cases)


def outlook(
    criterion: MetricLimit,
    question: Question,
    sizes: Integers,
    ordered: bool,
    expected: float,
    trr: float,
    intervals: Intervals,
) -> Outlook:
    """Cases without a result are taken to be spread evenly, and each level to be called as often as it occurs."""
    classes, cases, limit = in_classes(question, sizes), int(sizes.sum()), criterion.limit
    if np.count_nonzero(classes) < 2:
        return Outlook(expected, 0, None)
    share = 1 if criterion.metric in _OVER_ALL_CASES else trr
    if criterion.metric == "auc":
        negatives, positives = (round(size * share) for size in classes.tolist())
        chance = auc_power(positives, negatives, expected, limit, intervals.confidence)
        needed = auc_cases_needed(classes[1] / cases, expected, limit, intervals.confidence, TARGET_POWER)
    elif criterion.metric in OF_THE_TABLE:
        plan = _plan(criterion, classes, ordered, intervals)
        chance, needed = plan.power(round(cases * share), expected), plan.cases_needed(expected, TARGET_POWER)
    else:
        share *= denominator(question, sizes)[0] / cases
        at_least, on_estimate = criterion.at_least is not None, criterion.judge == "estimate"
        chance = power(round(cases * share), expected, limit, at_least, intervals, on_estimate)
        needed = cases_needed(expected, limit, at_least, intervals, TARGET_POWER, on_estimate)
    return Outlook(expected, chance, needed and math.ceil(needed / share))

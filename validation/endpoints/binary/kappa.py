"""Cohen's kappa of binary calls. Like accuracy, it is over the definite ones."""

import math
from collections.abc import Iterator

import numpy as np

from validation.analysis.findings import table_beyond_reach
from validation.analysis.flow import ByClass
from validation.analysis.power import TARGET_POWER
from validation.endpoints.clinical import Outlook
from validation.findings import Finding
from validation.protocol.criteria import MetricLimit
from validation.stats.confusion import Kappa, table_estimate
from validation.stats.confusion_power import TablePlan
from validation.stats.estimate import Estimate, Floats, Intervals
from validation.stats.metrics import Counts


def kappa_of(counts: Counts, intervals: Intervals) -> Estimate:
    if not counts.definite:
        return Estimate(reason="no definite calls")
    return table_estimate(Kappa(), _table(counts), intervals.confidence)


def kappa_out_of_reach(criterion: MetricLimit, test: ByClass, intervals: Intervals) -> Iterator[Finding]:
    if test["positive"] and test["negative"]:
        yield from table_beyond_reach(criterion, _plan(criterion, test, intervals), test.total)


def kappa_outlook(criterion: MetricLimit, expected: Counts, test: ByClass, intervals: Intervals) -> Outlook:
    value, share = round(Kappa().influences(_table(expected))[0], 4), expected.definite / expected.total
    plan = _plan(criterion, test, intervals)
    needed = plan.cases_needed(value, TARGET_POWER)
    return Outlook(value, plan.power(round(share * test.total), value), needed and math.ceil(needed / share))


def _table(counts: Counts) -> Floats:
    return np.array([[counts.tn, counts.fp], [counts.fn, counts.tp]], dtype=float)


def _plan(criterion: MetricLimit, test: ByClass, intervals: Intervals) -> TablePlan:
    shares = np.array([test["negative"], test["positive"]]) / test.total
    return TablePlan(Kappa(), shares, False, criterion.limit, intervals.confidence, criterion.judge == "estimate")

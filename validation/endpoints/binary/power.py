"""The power of each criterion, for the performance that the protocol expects."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from validation.analysis.flow import ByClass
from validation.analysis.power import TARGET_POWER
from validation.endpoints.binary.kappa import kappa_outlook
from validation.endpoints.binary.performance import as_metric
from validation.endpoints.clinical import Outlook
from validation.endpoints.probabilities import (
    OF_PROBABILITIES,
    ExpectedOfProbabilities,
    approximate_outlook,
    foresee_probabilities,
)
from validation.protocol.criteria import MetricLimit
from validation.stats.estimate import Intervals
from validation.stats.follow_up import FollowUp
from validation.stats.metrics import Counts, fraction
from validation.stats.power import auc_cases_needed, auc_power, cases_needed, power

_MILLION = 10**6
Rate = Annotated[float, Field(gt=0, le=1)]


class Expected(ExpectedOfProbabilities):
    """The performance to plan for. Give sensitivity and specificity, or npv for a negative-only biomarker."""

    trr: Rate
    """The share of definite calls, taken to be the same in both classes."""
    sensitivity: Rate | None = None
    """Over definite calls."""
    specificity: Rate | None = None
    """Over definite calls."""
    ppa: Rate | None = None
    """In place of `sensitivity`."""
    npa: Rate | None = None
    """In place of `specificity`."""
    npv: Rate | None = None
    """For a negative-only biomarker."""
    auc: float | None = Field(None, gt=0.5, lt=1)
    """Needed only for a criterion on AUC."""


def outlook(criterion: MetricLimit, expected: Expected, test: ByClass, intervals: Intervals) -> Outlook | None:
    if not (test["positive"] and test["negative"]):
        return None
    if criterion.metric in OF_PROBABILITIES:
        value, labels = (
            getattr(expected, criterion.metric),
            FollowUp.of_labels(np.arange(test.total) < test["positive"]),
        )
        foreseen = foresee_probabilities(criterion.metric, value, labels, None) if value else None
        return approximate_outlook(foreseen, criterion, test.total, intervals)
    prevalence, limit = test["positive"] / test.total, criterion.limit
    if criterion.metric == "auc":
        if expected.auc is None or criterion.judge == "estimate":
            return None
        return Outlook(
            expected.auc,
            auc_power(test["positive"], test["negative"], expected.auc, limit, intervals.confidence),
            auc_cases_needed(prevalence, expected.auc, limit, intervals.confidence, TARGET_POWER),
        )
    if criterion.metric == "kappa":
        return kappa_outlook(criterion, _per_million(expected, prevalence), test, intervals)
    hits, of = fraction(_per_million(expected, prevalence), as_metric(criterion.metric))
    if not of:
        return None
    value, share = round(hits / of, 4), of / _MILLION
    at_least, on_estimate = criterion.at_least is not None, criterion.judge == "estimate"
    needed = cases_needed(value, limit, at_least, intervals, TARGET_POWER, on_estimate)
    chance = power(round(share * test.total), value, limit, at_least, intervals, on_estimate)
    return Outlook(value, chance, needed and math.ceil(needed / share))


def _per_million(expected: Expected, prevalence: float) -> Counts:
    positives, called = round(prevalence * _MILLION), expected.trr
    negatives = _MILLION - positives
    sensitivity, specificity = expected.sensitivity or expected.ppa, expected.specificity or expected.npa
    if sensitivity and specificity:
        tp, tn = positives * called * sensitivity, negatives * called * specificity
        fn, fp = positives * called - tp, negatives * called - tn
    else:
        tn = min(negatives, _MILLION * called * (expected.npv or 0))
        tp, fp, fn = 0, 0, min(positives, _MILLION * called - tn)
    tp, fp, fn, tn = map(round, (tp, fp, fn, tn))
    return Counts(
        tp=tp,
        fp=fp,
        fn=fn,
        tn=tn,
        indeterminate_positive=positives - tp - fn,
        indeterminate_negative=negatives - tn - fp,
    )

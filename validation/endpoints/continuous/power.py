"""The power of each criterion, for the errors that the protocol expects."""

import math

import numpy as np
from pydantic import Field, PositiveFloat

from device.schema import Frozen
from validation.analysis.power import TARGET_POWER
from validation.endpoints.clinical import Outlook
from validation.endpoints.continuous.readings import Readings, quantities_of
from validation.protocol.criteria import MetricLimit
from validation.stats.estimate import Floats, Intervals
from validation.stats.measurement_power import AssumedDevice
from validation.stats.power import auc_cases_needed, auc_power, cases_needed, power


class ExpectedErrors(Frozen):
    """The performance to plan for: results that scatter normally about a line, alike at every level."""

    sd: PositiveFloat
    """The standard deviation of the results about that line, in the biomarker's unit."""
    bias: float = 0
    """The mean difference from the reference."""
    slope: PositiveFloat = 1
    """By how much the result rises when the reference rises by one."""
    trr: float = Field(1, gt=0, le=1)
    """The share of cases with a result."""


def outlook(
    criterion: MetricLimit, expected: ExpectedErrors, reference: Floats, intervals: Intervals
) -> Outlook | None:
    if len(np.unique(reference)) < 2:
        return None
    device = AssumedDevice(reference, expected.bias, expected.slope, expected.sd)
    population, on_estimate = device.population, criterion.judge == "estimate"
    found = Readings(population.reference, population.results).estimate(criterion, intervals)
    if found.value is None:
        return None
    value, share, at_least = found.value, expected.trr, criterion.at_least is not None
    if quantities := quantities_of(criterion):
        low, high = criterion.limits
        limits = -math.inf if low is None else low, math.inf if high is None else high
        confidence = None if on_estimate else intervals.confidence
        chance = device.power(quantities, limits, round(share * len(reference)), confidence)
        needed = device.cases_needed(quantities, limits, confidence, TARGET_POWER)
    elif criterion.metric == "auc":
        if on_estimate:
            return None
        prevalence, cases = float(np.mean(reference >= (criterion.at or 0))), share * len(reference)
        sizes = round(prevalence * cases), round((1 - prevalence) * cases)
        chance = auc_power(*sizes, value, criterion.limit, intervals.confidence)
        needed = auc_cases_needed(prevalence, value, criterion.limit, intervals.confidence, TARGET_POWER)
    else:
        share *= (found.denominator or 0) / len(population.results)
        if criterion.metric == "trr":
            value, share = expected.trr, 1
        chance = power(round(share * len(reference)), value, criterion.limit, at_least, intervals, on_estimate)
        needed = cases_needed(value, criterion.limit, at_least, intervals, TARGET_POWER, on_estimate)
    return Outlook(value, chance, needed and math.ceil(needed / share))

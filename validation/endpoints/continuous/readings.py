"""The results for some cases, measured against a reference."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from device.decision import Call
from device.schema import Frozen
from validation.analysis.criteria import judge
from validation.endpoints.continuous.biomarker import AT_A_CUT_OFF
from validation.protocol.criteria import Limit, MetricChoice
from validation.record.tables import numbers
from validation.stats.estimate import Bools, Estimate, Floats, Intervals, Texts, proportion
from validation.stats.measurements import MOMENT_METRICS, Measurements, Quantity
from validation.stats.metrics import METRICS, Counts, count, measure

MOST_POINTS = 1000
LIMITS = Quantity("lower_limit_of_agreement"), Quantity("upper_limit_of_agreement")


class Closeness(Frozen):
    cases: int
    metrics: dict[str, Estimate]
    """Each that needs no qualifier, and each criterion's by its key."""


class CutOff(Frozen):
    """A value at or above the cut-off counts as positive."""

    at: float
    counts: Counts
    metrics: dict[str, Estimate]


def quantities_of(criterion: MetricChoice) -> tuple[Quantity, ...]:
    """What the criterion holds to its limits, if that is no share."""
    if criterion.metric == "limits_of_agreement":
        return LIMITS
    return tuple(Quantity(metric, criterion.at) for metric in MOMENT_METRICS if metric == criterion.metric)


@dataclass(frozen=True)
class Readings:
    """Rows of `cases.csv` as the arrays that statistics take. A missing result is NaN."""

    reference: Floats
    results: Floats

    @classmethod
    def of(cls, cases: pd.DataFrame, reference: str = "reference") -> Self:
        return cls(numbers(cases[reference]), numbers(cases["score"]))

    def __getitem__(self, rows: Bools) -> Self:
        return type(self)(self.reference[rows], self.results[rows])

    @cached_property
    def measured(self) -> Measurements:
        return Measurements.of(self.reference, self.results)

    def calls(self, at: float) -> Texts:
        called = np.where(self.results >= at, Call.POSITIVE.value, Call.NEGATIVE.value)
        return np.where(np.isfinite(self.results), called, Call.NO_RESULT.value)

    def cut(self, at: float, intervals: Intervals) -> CutOff:
        positive, calls = self.reference >= at, self.calls(at)
        found = measure(positive, self.results, calls, intervals)
        metrics = {metric: found[METRICS[METRICS.index(metric)]] for metric in AT_A_CUT_OFF}
        return CutOff(at=at, counts=count(positive, calls), metrics=metrics)

    def trr(self, intervals: Intervals) -> Estimate:
        return proportion(len(self.measured.results), len(self.results), intervals)

    def estimate(self, criterion: MetricChoice, intervals: Intervals) -> Estimate:
        """Of the two limits of agreement, the one with less room."""
        if found := [self.measured.estimate(each, intervals.confidence) for each in quantities_of(criterion)]:
            return (
                min(found, key=lambda each: judge(criterion, each).room) if isinstance(criterion, Limit) else found[0]
            )
        if criterion.tolerance:
            return self.measured.within(criterion.tolerance, intervals)
        if criterion.at is not None:
            return self.cut(criterion.at, intervals).metrics[criterion.metric]
        return self.trr(intervals)

    def closeness(self, criteria: Iterable[MetricChoice], intervals: Intervals) -> Closeness:
        metrics = {"trr": self.trr(intervals)}
        metrics |= {metric: self.measured.estimate(Quantity(metric), intervals.confidence) for metric in MOMENT_METRICS}
        metrics["spearman"] = self.measured.spearman()
        metrics |= {
            criterion.key: self.estimate(criterion, intervals) for criterion in criteria if criterion.qualifiers
        }
        return Closeness(cases=len(self.results), metrics=metrics)

    def points(self) -> list[tuple[float, float]]:
        """Reference and result. Of very many cases, an even selection and those with the largest differences."""
        measured, cases = self.measured, len(self.measured.results)
        shown = np.arange(cases)
        if cases > MOST_POINTS:
            largest = np.argsort(np.abs(measured.differences), kind="stable")[-MOST_POINTS // 50 :]
            shown = np.union1d(np.linspace(0, cases - 1, MOST_POINTS - len(largest)).astype(int), largest)
        return list(zip(measured.reference[shown].tolist(), measured.results[shown].tolist(), strict=True))

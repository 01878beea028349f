"""The calls on some cases, measured against a reference."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from device.schema import Frozen
from validation.endpoints.binary.kappa import kappa_of
from validation.record.tables import numbers
from validation.stats.auc import auc
from validation.stats.estimate import Bools, Estimate, Floats, Integers, Intervals, Texts, proportion
from validation.stats.metrics import IF_EMPTY, METRICS, Counts, Metric, count, fraction, measure


class Performance(Frozen):
    counts: Counts
    metrics: dict[str, Estimate]


def as_metric(name: str) -> Metric:
    return METRICS[METRICS.index(name)]


@dataclass(frozen=True)
class Sample:
    """Rows of `cases.csv` as the arrays that statistics take."""

    positive: Bools
    scores: Floats
    calls: Texts

    @classmethod
    def of(cls, cases: pd.DataFrame, reference: str = "reference", score: str = "score", call: str = "call") -> Self:
        positive, calls = cases[reference].isin(["positive"]), np.array(cases[call].tolist(), np.str_)
        return cls(positive.to_numpy(), numbers(cases[score]), calls)

    def __getitem__(self, rows: Bools | Integers) -> Self:
        return type(self)(self.positive[rows], self.scores[rows], self.calls[rows])

    def estimate(self, name: str, intervals: Intervals) -> Estimate:
        if name == "kappa":
            return kappa_of(count(self.positive, self.calls), intervals)
        metric = as_metric(name)
        if metric == "auc":
            return auc(self.positive, self.scores, intervals.confidence)
        return proportion(*fraction(count(self.positive, self.calls), metric), intervals, if_empty=IF_EMPTY[metric])

    def performance(self, intervals: Intervals, negative_only: bool = False) -> Performance:
        metrics = measure(self.positive, self.scores, self.calls, intervals, negative_only)
        return Performance(counts=count(self.positive, self.calls), metrics=metrics)

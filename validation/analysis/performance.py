"""The calls on some cases, measured against a reference."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from device.schema import Frozen
from validation.record.tables import numbers
from validation.stats.estimate import Bools, Estimate, Floats, Integers, Intervals, Texts
from validation.stats.metrics import Counts, Metric, count, measure


class Performance(Frozen):
    counts: Counts
    metrics: dict[Metric, Estimate]


@dataclass(frozen=True)
class Sample:
    """Rows of `cases.csv` as the arrays that statistics take."""

    positive: Bools
    scores: Floats
    calls: Texts

    @classmethod
    def of(cls, cases: pd.DataFrame, reference: str = "reference", score: str = "score", call: str = "call") -> Self:
        return cls((cases[reference] == "positive").to_numpy(), numbers(cases[score]), cases[call].to_numpy(np.str_))

    def __getitem__(self, rows: Bools | Integers) -> Self:
        return type(self)(self.positive[rows], self.scores[rows], self.calls[rows])

    def performance(self, intervals: Intervals, negative_only: bool = False) -> Performance:
        metrics = measure(self.positive, self.scores, self.calls, intervals, negative_only)
        return Performance(counts=count(self.positive, self.calls), metrics=metrics)

"""The levels that a device called on some cases, measured against a reference."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from device.schema import Frozen
from validation.endpoints.nominal.biomarker import LevelledBiomarker, Question
from validation.endpoints.nominal.probabilities import probabilities_of
from validation.record.tables import numbers
from validation.stats.auc import auc
from validation.stats.confusion import cross
from validation.stats.estimate import Bools, Estimate, Floats, Intervals, proportion
from validation.stats.levels import Graded, against_rest, compare_levels, level_metric, two_levels
from validation.stats.metrics import IF_EMPTY, METRICS, Metric, count, fraction
from validation.stats.paired import Answers, Paired, compare

BINARY: dict[str, Metric] = {metric: metric for metric in METRICS}
IN_THE_MIDDLE = "one score does not rank a middle level against the rest"


class LevelPerformance(Frozen):
    table: dict[str, dict[str, int]]
    """Cases by their reference level, then by their call. The last call is `no_result`."""
    metrics: dict[str, Estimate]

    @property
    def cases(self) -> int:
        return sum(sum(row.values()) for row in self.table.values())


@dataclass(frozen=True)
class LevelSample:
    """Rows of `cases.csv` as the arrays that statistics take."""

    biomarker: LevelledBiomarker
    graded: Graded
    scores: Floats
    probabilities: Floats | None = None

    @classmethod
    def of(cls, biomarker: LevelledBiomarker, cases: pd.DataFrame, reference: str = "reference") -> Self:
        graded = Graded(len(biomarker.levels), biomarker.numbered(cases[reference]), biomarker.numbered(cases["call"]))
        return cls(biomarker, graded, numbers(cases["score"]), probabilities_of(cases, biomarker.levels))

    def positive(self, chosen: Bools) -> Bools:
        return chosen[self.graded.reference]

    def scores_for(self, chosen: Bools) -> Floats:
        """Scores that are higher the likelier a case is at one of the chosen levels."""
        if self.probabilities is not None:
            return np.asarray(self.probabilities[:, chosen].sum(axis=1))
        return self.scores * (1 if chosen[-1] else -1 if chosen[0] else np.nan)

    def answers(self, chosen: Bools) -> Answers:
        return Answers(self.scores_for(chosen), against_rest(chosen, self.graded.calls))

    def in_two(self, chosen: Bools | None) -> Graded:
        if chosen is None:
            return self.graded
        return two_levels(self.positive(chosen), against_rest(chosen, self.graded.calls))

    def estimate(self, question: Question, intervals: Intervals) -> Estimate:
        metric, chosen = question
        if chosen is None or metric == "kappa":
            return level_metric(metric, self.in_two(chosen), intervals)
        if metric != "auc":
            counts = count(self.positive(chosen), against_rest(chosen, self.graded.calls))
            return proportion(*fraction(counts, BINARY[metric]), intervals, if_empty=IF_EMPTY[BINARY[metric]])
        if self.probabilities is None and np.isfinite(self.scores).any() and not (chosen[0] or chosen[-1]):
            return Estimate(reason=IN_THE_MIDDLE)
        return auc(self.positive(chosen), self.scores_for(chosen), intervals.confidence)

    def less(self, other: Self, question: Question, intervals: Intervals) -> Paired:
        metric, chosen = question
        if chosen is None or metric == "kappa":
            return compare_levels(metric, self.in_two(chosen), other.in_two(chosen), intervals)
        return compare(BINARY[metric], self.positive(chosen), self.answers(chosen), other.answers(chosen), intervals)

    def performance(self, intervals: Intervals) -> LevelPerformance:
        levels = [str(level) for level in self.biomarker.levels]
        rows = cross(*self.graded)[:-1].astype(int).tolist()
        return LevelPerformance(
            table={
                level: dict(zip([*levels, "no_result"], row, strict=True))
                for level, row in zip(levels, rows, strict=True)
            },
            metrics={metric: self.estimate(Question(metric), intervals) for metric in self.biomarker.overall},
        )

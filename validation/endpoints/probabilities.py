"""What the endpoints share whose scores may claim to be probabilities."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from device.schema import Frozen
from validation.analysis.power import TARGET_POWER
from validation.cohort.sheet import Sheet
from validation.cohort.specimens import read_score
from validation.endpoints.clinical import Outlook
from validation.findings import Finding, finding
from validation.protocol.criteria import Limit, Measure
from validation.stats import prognostic_power
from validation.stats.estimate import Bools, Estimate, Floats, Intervals
from validation.stats.follow_up import COMPETING, FollowUp
from validation.stats.influential import Influenced
from validation.stats.probabilities import (
    CalibrationPoint,
    NetBenefit,
    brier,
    calibration_curve,
    decision_curve,
    logistic_slope,
    observed_over_expected,
    survival_slope,
)
from validation.stats.prognostic_power import Foreseen

OF_PROBABILITIES = {
    "brier": Measure("lower", form="decimal", of_scores=True),
    "observed_over_expected": Measure("neither", (0, inf), "decimal", of_scores=True),
    "calibration_slope": Measure("neither", (-inf, inf), "decimal", of_scores=True),
}
WANTED_OF_PROBABILITIES = {"probabilities": OF_PROBABILITIES}
"""What a study should hold to a criterion, if its scores claim to be probabilities."""


class ExpectedOfProbabilities(Frozen):
    brier: float | None = Field(None, gt=0, lt=1)
    """Needed only for a criterion on it."""
    observed_over_expected: PositiveFloat | None = None
    """Needed only for a criterion on it."""
    calibration_slope: PositiveFloat | None = None
    """Needed only for a criterion on it."""


class Reliability(Frozen):
    """How well the scores serve as probabilities."""

    metrics: dict[str, Estimate]
    constant_brier: float | None
    """Of giving every case the observed risk."""
    calibration_curve: list[CalibrationPoint]
    net_benefit: list[NetBenefit]


@dataclass(frozen=True)
class Forecast:
    """Outcomes, and the probability that each case was given. Without a horizon, they are a binary reference."""

    follow_up: FollowUp
    probabilities: Floats
    horizon: float | None = None

    @classmethod
    def of_labels(cls, positive: Bools, probabilities: Floats) -> "Forecast":
        return cls(FollowUp.of_labels(positive), probabilities)

    def measure(self, metric: str, confidence: float) -> Influenced:
        """Over the cases that have a probability."""
        if np.any((self.probabilities < 0) | (self.probabilities > 1)):
            return Influenced.undefined("the scores do not all lie between 0 and 1")
        statistics: dict[str, Callable[[FollowUp, float, Floats, float], Influenced]] = {
            "brier": brier,
            "observed_over_expected": observed_over_expected,
            "calibration_slope": survival_slope if self.horizon else logistic_slope,
        }
        return statistics[metric](*self._scored(), confidence)

    def reliability(self, confidence: float) -> Reliability:
        risk, cases = prognostic_power.effective_cases(*self._scored()[:2])
        return Reliability(
            metrics={metric: self.measure(metric, confidence).estimate for metric in OF_PROBABILITIES},
            constant_brier=risk * (1 - risk) if cases else None,
            calibration_curve=calibration_curve(*self._scored(), confidence),
            net_benefit=decision_curve(*self._scored()),
        )

    def constant(self) -> "Forecast":
        """Of a device that knows the cohort's risk, and nothing about any case."""
        risk, _ = prognostic_power.effective_cases(self.follow_up, self.horizon or 1)
        return replace(self, probabilities=np.full(len(self.probabilities), float(risk)))

    def _scored(self) -> tuple[FollowUp, float, Floats]:
        scored = np.isfinite(self.probabilities)
        return self.follow_up.among(scored), self.horizon or 1, self.probabilities[scored]


def read_probabilities(sheet: Sheet, columns: list[str]) -> Mapping[str, "pd.Series[float]"]:
    """Shares from 0 to 1, or percentages that each have their sign."""
    column, cells = columns[0], sheet[columns[0]]
    if any(cell.endswith("%") for cell in cells.unique()):
        numbers = read_score(replace(sheet, frame=cells.str.removesuffix("%").str.strip().to_frame()), columns)["score"]
        advice = "Write every probability as a share, or every one with a percent sign."
        unsigned = (numbers.abs() > 0) & ~cells.str.endswith("%")
        sheet.refuse(column, unsigned, "has no percent sign, where other cells do", advice)
        scores = numbers.div(100).round(15)
    else:
        scores = read_score(sheet, columns)["score"]
    advice = "Give percentages their percent sign. For any other kind of score, remove `probabilities: true`."
    sheet.refuse(column, (scores < 0) | (scores > 1), "is not a probability between 0 and 1", advice)
    return {"score": scores}


def about_reliability(name: str, found: Reliability) -> Iterator[Finding]:
    ratio, slope, error = (found.metrics[key] for key in ("observed_over_expected", "calibration_slope", "brier"))
    if _clearly_off_one(ratio):
        yield finding("probabilities-off-level", biomarker=name, ratio=ratio.value)
    if _clearly_off_one(slope):
        how = "extreme" if (slope.value or 0) < 1 else "cautious"
        yield finding("probabilities-off-slope", biomarker=name, slope=slope.value, how=how)
    if found.constant_brier and error.value is not None and error.value >= found.constant_brier:
        yield finding("brier-of-a-constant", biomarker=name, brier=error.value, constant=found.constant_brier)


def _clearly_off_one(found: Estimate) -> bool:
    """By more than a tenth, and by more than chance."""
    if found.value is None or found.lower is None or found.upper is None:
        return False
    return abs(found.value - 1) > 0.1 and not found.lower <= 1 <= found.upper


def foresee_probabilities(metric: str, expected: float, follow_up: FollowUp, horizon: float | None) -> Foreseen | None:
    if metric == "brier":
        return prognostic_power.foresee_brier(follow_up, horizon or 1, expected)
    if metric == "observed_over_expected":
        return prognostic_power.foresee_observed_over_expected(follow_up, horizon or 1, expected)
    if horizon and COMPETING not in follow_up.endings:
        return prognostic_power.foresee_slope(int(follow_up.events.sum()), expected)
    risk, cases = prognostic_power.effective_cases(follow_up, horizon or 1)
    return prognostic_power.foresee_slope(cases * risk * (1 - risk), expected)


def approximate_outlook(
    foreseen: Foreseen | None, criterion: Limit, cases: int, intervals: Intervals, answered: float = 1
) -> Outlook | None:
    """`foreseen` is for all the `cases`, of which the device is expected to answer a share."""
    if foreseen is None:
        return None
    terms = (*criterion.limits, intervals.confidence, criterion.judge == "estimate")
    needed = foreseen.cases_needed(cases, *terms, TARGET_POWER)
    return Outlook(foreseen.expected, foreseen.power(*terms, answered), needed and round(needed / answered))

"""A continuous biomarker in a precision study: at each level as CLSI EP05 lays it out, and over pairs of scans."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from device.schema import Frozen
from validation.endpoints.continuous.biomarker import Continuous
from validation.endpoints.precision import ALL, PrecisionCriterion, PrecisionTerms, Repeatability, Repeated
from validation.findings import Finding, finding
from validation.protocol.criteria import Measure, unknown_name
from validation.protocol.fields import Name
from validation.protocol.text import place_of
from validation.stats.agreement import Pairs, within_sd
from validation.stats.clustered import clustered_proportion
from validation.stats.estimate import Estimate, Texts
from validation.stats.imprecision import IMPRECISION_METRICS, imprecision
from validation.stats.measurements import are_within
from validation.wording import did_you_mean

_LABS = ("site", "lab", "laboratory", "centre", "center")
_NESTED = ("day", "date", "run")


class CasePrecision(Frozen):
    case_id: str
    results: int
    mean: float | None
    metrics: dict[str, Estimate]


class ContinuousRepeatability(Repeatability):
    lab: str | None
    nested: list[str]
    by_case: list[CasePrecision]
    """By rising mean."""


class RepeatedContinuous(Continuous, Repeated):
    lab: Name | None = None
    """The factor that is the laboratory, if it is not called site, lab, laboratory or centre."""
    nested: list[Name] | None = None
    """Factors whose labels hold only within a lab and the factors listed before them, as day 1 does. Unless stated,
    those called day, date or run."""

    @property
    def measures(self) -> Mapping[str, Measure]:
        sd = Measure("lower", (0, self.span), "quantity", self.unit, takes=("level",))
        cv = Measure("lower", of_scores=True, takes=("level",))
        return {
            **{metric: sd if metric.endswith("_sd") else cv for metric in IMPRECISION_METRICS},
            "score_sd": Measure("lower", (0, self.span), "quantity", self.unit),
            "within": Measure(needs=("tolerance",)),
            "agreement": Measure(needs=("at",)),
        }

    def problems(self, terms: PrecisionTerms) -> Iterator[str]:
        for factor in filter(None, [self.lab, *(self.nested or [])]):
            yield from unknown_name(factor, "among the factors", terms.factors)
        for criterion in terms.criteria:
            here, metric = place_of(criterion.id), criterion.metric
            if metric in IMPRECISION_METRICS and criterion.across != ALL:
                yield f"{here}{metric} takes no across: its name says what varies. For pairs of scans, use score_sd."
            if metric.startswith("reproducibility") and not self._lab(terms.factors):
                yield f"{here}{metric} is across labs. List their column under factors, and name it as `lab`."

    def agreement(self, terms: PrecisionTerms, pairs: Pairs, scans: pd.DataFrame) -> dict[str, Estimate]:
        """A scan with no result agrees with none."""
        scores = scans["score"].to_numpy(float)
        first, second = scores[pairs.first], scores[pairs.second]
        found = {"score_sd": within_sd(pairs, scores, terms.intervals.confidence)}
        for criterion in terms.criteria:
            if criterion.tolerance:
                agree = are_within(first, second, criterion.tolerance)
            elif criterion.at is not None:
                agree = (np.minimum(first, second) >= criterion.at) | (np.maximum(first, second) < criterion.at)
            else:
                continue
            found[criterion.key] = clustered_proportion(agree, pairs.case, terms.intervals)
        return found

    def extend(
        self, terms: PrecisionTerms, results: Repeatability, scans: pd.DataFrame, factors: Mapping[str, Texts]
    ) -> ContinuousRepeatability:
        lab = self._lab(terms.factors)
        nested = [name for name in factors if name.casefold() in _NESTED] if self.nested is None else self.nested
        cases, scores = scans["case_id"].to_numpy(str), scans["score"].to_numpy(float)
        found = imprecision(cases, scores, factors, terms.intervals.confidence, lab=lab, nested=nested)
        by_case = [
            CasePrecision.model_validate(
                {
                    "case_id": case.case_id,
                    "results": case.calls.get("", 0),
                    "mean": case.mean,
                    "metrics": found[case.case_id],
                }
            )
            for case in results.cases
        ]
        return ContinuousRepeatability(**dict(results), lab=lab, nested=nested, by_case=by_case)

    def estimates_by_case(self, criterion: PrecisionCriterion, results: Repeatability) -> Mapping[str, Estimate]:
        assert isinstance(results, ContinuousRepeatability)
        if criterion.metric not in IMPRECISION_METRICS:
            return {}
        found = {case.case_id: case.metrics[criterion.metric] for case in results.by_case}
        if level := criterion.level:
            reason = f'no case with several scans is called "{level}".{did_you_mean(level, found)}'.rstrip(".")
            return {"": found.get(level, Estimate(reason=reason))}
        return {f"case {case}": estimate for case, estimate in found.items()}

    def findings(self, terms: PrecisionTerms, results: Repeatability) -> Iterator[Finding]:
        extremes = {score for case in results.cases for score in (case.lowest, case.highest) if score is not None}
        between, within = results.components.between_cases, results.across[ALL].metrics["score_sd"].value
        if len(extremes) == 1:
            yield finding("same-result-every-scan", biomarker=terms.name)
        elif within is not None and (between is None or between < within):
            yield finding("levels-not-told-apart", biomarker=terms.name)
        for at in sorted({criterion.at for criterion in terms.criteria if criterion.at is not None}):
            if extremes and not min(extremes) < at <= max(extremes):
                yield finding("cut-off-never-crossed", biomarker=terms.name, at=at)

    def _lab(self, factors: Sequence[str]) -> str | None:
        return self.lab or next((name for name in factors if name.casefold() in _LABS), None)


BIOMARKER = RepeatedContinuous

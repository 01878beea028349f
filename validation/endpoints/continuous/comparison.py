"""A continuous biomarker in a comparison."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from device.decision import Thresholds
from validation.analysis.flow import Flow
from validation.endpoints.comparison import CANDIDATE, Compared, ComparisonTerms, Standalone
from validation.endpoints.continuous import findings
from validation.endpoints.continuous.biomarker import ContinuousBiomarker
from validation.endpoints.continuous.readings import Readings, quantities_of
from validation.findings import Finding, finding
from validation.protocol.criteria import MetricChoice
from validation.stats.estimate import Intervals
from validation.stats.measurements import PairedMeasurements
from validation.stats.metrics import METRICS
from validation.stats.paired import Answers, Paired, compare
from validation.stats.power import cases_for_perfect
from validation.wording import metric_name


class ContinuousStandalone(Standalone):
    points: list[tuple[float, float]]


class ComparedContinuous(ContinuousBiomarker, Compared):
    @property
    def guarded(self) -> Mapping[str, Collection[str]]:
        return {"trr": ["trr"], "concordance": findings.SIZES_OF_ERROR}

    def standalone(self, terms: ComparisonTerms, answers: pd.DataFrame, thresholds: Thresholds) -> ContinuousStandalone:
        readings = Readings.of(answers)
        metrics = readings.closeness(terms.criteria, terms.intervals).metrics
        return ContinuousStandalone(metrics=metrics, points=readings.points())

    def differences(
        self, terms: ComparisonTerms, candidate: pd.DataFrame, baseline: pd.DataFrame, has_calls: bool
    ) -> dict[str, Paired]:
        plain = [
            MetricChoice(id=metric, biomarker=terms.name, metric=metric)
            for metric, measure in self.measures.items()
            if not measure.needs and metric != "limits_of_agreement"
        ]
        new, old = Readings.of(candidate), Readings.of(baseline)
        pair = PairedMeasurements.of(new.reference, new.results, old.results)
        chosen = {choice.key: choice for choice in [*plain, *terms.criteria]}
        return {key: _compare(choice, new, old, pair, terms.intervals) for key, choice in chosen.items()}

    def foresee(self, terms: ComparisonTerms, flow: Flow) -> Iterator[Finding]:
        cases = flow.sets["test"].total
        for criterion in terms.criteria:
            if self.measures[criterion.metric].form == "share" and criterion.judge == "bound":
                needed = cases_for_perfect(criterion.margin, False, Intervals(confidence=terms.intervals.confidence))
                if needed and cases < needed:
                    yield finding("too-few-for-margin", criterion=criterion.id, needed=needed, of="cases", cases=cases)

    def findings(
        self,
        terms: ComparisonTerms,
        answers: Mapping[str, pd.DataFrame],
        devices: Mapping[str, Standalone],
        differences: Mapping[str, Mapping[str, Paired]],
    ) -> Iterator[Finding]:
        readings = {role: Readings.of(rows) for role, rows in answers.items()}
        new = readings[CANDIDATE]
        yield from findings.about_references(terms.name, self, new.reference, terms.criteria)
        # A baseline that is read from the wrong column would let any candidate pass.
        for role, old in readings.items():
            yield from findings.misread(terms.name, "test", old, role)
            if role == CANDIDATE or any(each.margin and role in terms.rivals[each.id] for each in terms.criteria):
                yield from findings.unrelated(terms.name, old, role)
            was, now = np.isfinite(old.results), np.isfinite(new.results)
            if (was != now).any():
                counts = {"lost": np.sum(was & ~now), "gained": np.sum(now & ~was)}
                yield finding("compared-on-fewer-cases", biomarker=terms.name, role=role, **counts)
        if len(new.reference):
            yield from self._within_margin_of_a_constant(terms, new, devices)

    def _within_margin_of_a_constant(
        self, terms: ComparisonTerms, test: Readings, devices: Mapping[str, Standalone]
    ) -> Iterator[Finding]:
        constant = Readings(test.reference, np.full(len(test.reference), np.median(test.reference)))
        for criterion in terms.criteria:
            if criterion.metric in ("mean_absolute_error", "within", "icc", "concordance"):
                value, sign = constant.estimate(criterion, terms.intervals).value, 1
                if self.measures[criterion.metric].better == "lower":
                    sign = -1
                rivals = [devices[role].metrics[criterion.key].value for role in terms.rivals[criterion.id]]
                if value is not None and all(r is not None and sign * (r - value) <= criterion.margin for r in rivals):
                    yield finding(
                        "constant-within-margin", criterion=criterion.id, metric=metric_name(criterion.key), value=value
                    )


def _compare(
    choice: MetricChoice, new: Readings, old: Readings, pair: PairedMeasurements, intervals: Intervals
) -> Paired:
    """Of the two limits of agreement, the one that may have moved further."""

    def reach(paired: Paired) -> float:
        found = paired.difference
        bounds = [found.value] if getattr(choice, "judge", "") == "estimate" else [found.lower, found.upper]
        return max(np.inf if bound is None else abs(bound) for bound in bounds)

    if quantities := quantities_of(choice):
        return max((pair.compare(quantity, intervals.confidence) for quantity in quantities), key=reach)
    if choice.tolerance:
        return pair.compare_within(choice.tolerance, intervals)
    at = choice.at or 0
    answers = Answers(new.results, new.calls(at)), Answers(old.results, old.calls(at))
    return compare(METRICS[METRICS.index(choice.metric)], new.reference >= at, *answers, intervals)


BIOMARKER = ComparedContinuous

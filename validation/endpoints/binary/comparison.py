"""A binary biomarker in a comparison."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from device.decision import Thresholds
from validation.analysis.findings import uncovered
from validation.analysis.flow import ByClass, Flow
from validation.endpoints.binary.biomarker import OF_CALLS
from validation.endpoints.binary.misreading import misread
from validation.endpoints.binary.performance import Performance, Sample
from validation.endpoints.binary.probabilities import ProbableBinary, besides_probabilities, forecast_of
from validation.endpoints.binary.sizes import missing_classes
from validation.endpoints.binary.usefulness import about_usefulness
from validation.endpoints.comparison import CANDIDATE, Compared, ComparisonTerms, Standalone
from validation.endpoints.endpoint import OwnRule
from validation.endpoints.probabilities import OF_PROBABILITIES, Reliability
from validation.findings import Finding, finding
from validation.protocol.criteria import Margin
from validation.protocol.text import place_of
from validation.stats.auc import roc
from validation.stats.estimate import Intervals
from validation.stats.levels import compare_levels, two_levels
from validation.stats.metrics import Metric
from validation.stats.paired import Answers, Paired, compare, paired_difference
from validation.stats.power import cases_for_perfect


class BinaryStandalone(Standalone, Performance):
    thresholds: Thresholds
    roc: list[tuple[float, float]]
    probabilities: Reliability | None


class ComparedBinary(ProbableBinary, Compared):
    thresholds: Thresholds | None = None
    """The candidate's. A bundle has its own, which these override. A score table without any is compared on AUC."""

    @property
    def stated_thresholds(self) -> Thresholds | None:
        return self.thresholds

    @property
    def guarded(self) -> Mapping[str, Collection[str]]:
        return {
            "trr": ["trr"],
            "false_negative_rate": ["false_negative_rate", "sensitivity", "npv"],
            "false_positive_rate": ["false_positive_rate", "specificity", "ppv"],
        }

    def rule_problems(self, name: str, role: str, rule: OwnRule) -> Iterator[str]:
        if rule.thresholds.positive is not None and (self.negative_only or rule.negative_only):
            yield f"{place_of(name)}{name} is negative-only, but {role} would call it with a positive threshold."

    def resting_on(self, criterion: Margin, test: ByClass) -> tuple[int, ...]:
        positives, negatives = test["positive"], test["negative"]
        sizes = {
            "auc": (positives, negatives),
            **dict.fromkeys(["trr", "accuracy"], (test.total,)),
            **dict.fromkeys(["sensitivity", "ppv", "false_negative_rate"], (positives,)),
            **dict.fromkeys(["specificity", "npv", "false_positive_rate"], (negatives,)),
        }
        return sizes.get(criterion.metric, ())

    def standalone(self, terms: ComparisonTerms, answers: pd.DataFrame, thresholds: Thresholds) -> BinaryStandalone:
        sample = Sample.of(answers)
        performance = sample.performance(terms.intervals, self.negative_only)
        return BinaryStandalone(
            **dict(performance),
            thresholds=thresholds,
            roc=roc(sample.positive, sample.scores),
            probabilities=forecast_of(sample).reliability(terms.intervals.confidence) if self.probabilities else None,
        )

    def differences(
        self, terms: ComparisonTerms, candidate: pd.DataFrame, baseline: pd.DataFrame, has_calls: bool
    ) -> dict[str, Paired]:
        new, old = Sample.of(candidate), Sample.of(baseline)
        answers = Answers(new.scores, new.calls), Answers(old.scores, old.calls)
        metrics: list[Metric] = self.metrics if has_calls else ["auc"]
        found: dict[str, Paired] = {
            metric: compare(metric, new.positive, *answers, terms.intervals) for metric in metrics
        }
        if has_calls and not self.negative_only:
            calls = two_levels(new.positive, new.calls), two_levels(old.positive, old.calls)
            found["kappa"] = compare_levels("kappa", *calls, terms.intervals)
        both, confidence = np.isfinite(new.scores) & np.isfinite(old.scores), terms.intervals.confidence
        for key in OF_PROBABILITIES if self.probabilities else ():
            first, second = (forecast_of(each[both]).measure(key, confidence) for each in (new, old))
            found[key] = paired_difference(first, second, confidence, tested=key == "brier")
        return found

    def foresee(self, terms: ComparisonTerms, flow: Flow) -> Iterator[Finding]:
        yield from self.unjudged_probabilities(terms.name, terms.criteria)
        terms = replace(terms, criteria=besides_probabilities(terms.criteria))
        yield from missing_classes(terms.name, flow.sets["test"])
        yield from _too_few_cases(terms, flow.sets["test"])
        yield from uncovered(terms.name, (criterion.metric for criterion in terms.criteria), OF_CALLS)

    def findings(
        self,
        terms: ComparisonTerms,
        answers: Mapping[str, pd.DataFrame],
        devices: Mapping[str, Standalone],
        differences: Mapping[str, Mapping[str, Paired]],
    ) -> Iterator[Finding]:
        # A baseline that is read from the wrong column would let any candidate pass.
        for role, rows in answers.items():
            yield from misread(terms.name, "test", rows, role)
        for criterion in besides_probabilities(terms.criteria):
            roles = [CANDIDATE, *terms.rivals[criterion.id]]
            silent = [role for role in roles if not devices[role].metrics["trr"].value]
            if silent and criterion.metric != "auc":
                yield finding("nothing-to-compare", criterion=criterion.id, roles=silent, biomarker=terms.name)
        for role, found in devices.items():
            assert isinstance(found, BinaryStandalone)
            # To beat a useless baseline shows something. To be no worse than one does not.
            judged = {
                criterion.metric
                for criterion in terms.criteria
                if role == CANDIDATE or (criterion.margin and role in terms.rivals[criterion.id])
            }
            yield from about_usefulness(terms.name, found, judged, self.negative_only, self.thresholds, role)
        yield from _auc_on_fewer_cases(terms.name, answers)
        yield from _within_margin_of_a_constant(terms, Sample.of(answers[CANDIDATE]), devices)


def _too_few_cases(terms: ComparisonTerms, test: ByClass) -> Iterator[Finding]:
    """Criteria that a copy of the baseline would fail."""
    positives, negatives = (test["positive"], "positives"), (test["negative"], "negatives")
    counted = {
        "auc": min(positives, negatives),
        "sensitivity": positives,
        "false_negative_rate": positives,
        "specificity": negatives,
        "false_positive_rate": negatives,
    }
    for criterion in terms.criteria:
        have, of = counted.get(criterion.metric, (test.total, "cases"))
        needed = cases_for_perfect(criterion.margin, False, Intervals(confidence=terms.intervals.confidence))
        if needed and have < needed and criterion.judge == "bound":
            yield finding("too-few-for-margin", criterion=criterion.id, needed=needed, of=of, cases=have)


def _auc_on_fewer_cases(name: str, answers: Mapping[str, pd.DataFrame]) -> Iterator[Finding]:
    scored = {role: np.isfinite(rows["score"].to_numpy()) for role, rows in answers.items()}
    for role, old in scored.items():
        new = scored[CANDIDATE]
        lost, gained = np.sum(old & ~new), np.sum(new & ~old)
        if (lost or gained) and old.any() and new.any():
            yield finding("auc-on-fewer-cases", biomarker=name, role=role, lost=lost, gained=gained)


def _within_margin_of_a_constant(
    terms: ComparisonTerms, test: Sample, devices: Mapping[str, Standalone]
) -> Iterator[Finding]:
    share = test.positive.sum() / max(len(test.positive), 1)
    constants = {"auc": 0.5, "accuracy": max(share, 1 - share), "ppv": share, "npv": 1 - share}
    for criterion in besides_probabilities(terms.criteria):
        constant = constants.get(criterion.metric)
        if constant is None:
            continue
        rivals = [devices[role].metrics[criterion.metric].value for role in terms.rivals[criterion.id]]
        if all(value is not None and constant >= value - criterion.margin for value in rivals):
            yield finding("constant-within-margin", criterion=criterion.id, metric=criterion.metric, value=constant)


BIOMARKER = ComparedBinary

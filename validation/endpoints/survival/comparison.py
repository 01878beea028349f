"""A survival biomarker in a comparison."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from device.decision import Thresholds
from validation.analysis.flow import ByClass, Flow
from validation.endpoints.comparison import CANDIDATE, Compared, ComparisonTerms, Standalone
from validation.endpoints.survival import findings
from validation.endpoints.survival.biomarker import RATIOS, SurvivalBiomarker
from validation.endpoints.survival.performance import prognosis
from validation.endpoints.survival.prognoses import Prognoses, keys_of
from validation.endpoints.survival.results import Prognosis
from validation.findings import Finding, finding
from validation.protocol.criteria import Margin, Measure
from validation.stats.estimate import Estimate, Intervals
from validation.stats.paired import Paired, mcnemar, paired_difference, rate_difference
from validation.stats.power import cases_for_perfect

TESTED = ("c_index", "brier")
"""The metrics whose difference has a p-value: those of the whole score, with a better and a worse side."""


class SurvivalStandalone(Standalone, Prognosis):
    ranking: Estimate
    """The C index of its scores, or of its categories where it has no scores."""


class ComparedSurvival(SurvivalBiomarker, Compared):
    @property
    def measures(self) -> Mapping[str, Measure]:
        """A candidate that sets the categories further apart is the better one."""
        own = super().measures
        return {metric: replace(own[metric], better="higher") if metric in RATIOS else own[metric] for metric in own}

    @property
    def guarded(self) -> Mapping[str, Collection[str]]:
        return {**super().guarded, "c_index": ["c_index", "brier", *RATIOS]}

    def standalone(self, terms: ComparisonTerms, answers: pd.DataFrame, thresholds: Thresholds) -> SurvivalStandalone:
        sample = Prognoses.of(self, answers)
        found = prognosis(sample, terms.intervals)
        ranking = sample.ranking(terms.intervals.confidence, found.metrics["c_index"])
        return SurvivalStandalone(**dict(found), ranking=ranking)

    def differences(
        self, terms: ComparisonTerms, candidate: pd.DataFrame, baseline: pd.DataFrame, has_calls: bool
    ) -> dict[str, Paired]:
        new, old, confidence = Prognoses.of(self, candidate), Prognoses.of(self, baseline), terms.intervals.confidence
        found = {"trr": _results_given(new, old, terms.intervals)}
        for key in keys_of(self)[1:]:
            of_scores = key in self.measures and self.measures[key].of_scores
            both = new.scored & old.scored if of_scores else new.answered & old.answered
            first, second = (each[both].measure(key, confidence) for each in (new, old))
            found[key] = paired_difference(first, second, confidence, tested=key in TESTED)
        return found

    def foresee(self, terms: ComparisonTerms, flow: Flow) -> Iterator[Finding]:
        yield from findings.about_events(terms.name, flow)
        yield from _too_few_cases(terms, flow.sets["test"])
        yield from findings.unjudged(self, terms.name, terms.criteria)

    def findings(
        self,
        terms: ComparisonTerms,
        answers: Mapping[str, pd.DataFrame],
        devices: Mapping[str, Standalone],
        differences: Mapping[str, Mapping[str, Paired]],
    ) -> Iterator[Finding]:
        name, new = terms.name, Prognoses.of(self, answers[CANDIDATE])
        yield from findings.about_horizon(name, self, answers[CANDIDATE])
        # A baseline that is read from the wrong column would let any candidate pass.
        for role, device in devices.items():
            assert isinstance(device, SurvivalStandalone)
            own = Prognoses.of(self, answers[role])
            yield from findings.misread(name, "test", device.ranking, role)
            yield from findings.equal_to_outcome(name, "test", own, answers[role], role)
            yield from findings.about_categories(name, device, role)
            # To beat a useless baseline shows something. To be no worse than one does not.
            relied_on = role == CANDIDATE or any(
                each.margin and role in terms.rivals[each.id] for each in terms.criteria
            )
            if relied_on and not findings.is_prognostic(device.ranking, device):
                yield finding("rival-not-prognostic", biomarker=name, role=role)
            lost, gained = np.sum(own.answered & ~new.answered), np.sum(new.answered & ~own.answered)
            if lost or gained:
                yield finding("prognoses-on-fewer-cases", biomarker=name, role=role, lost=lost, gained=gained)
        yield from findings.about_adjusting(name, new, terms.criteria)
        for criterion in terms.criteria:
            yield from _within_margin_of_a_constant(criterion, [devices[role] for role in terms.rivals[criterion.id]])
        yield from findings.assumptions(self)


def _results_given(new: Prognoses, old: Prognoses, intervals: Intervals) -> Paired:
    first, second = new.estimate("trr", intervals), old.estimate("trr", intervals)
    if not len(new.answered):
        return Paired(first=first, second=second, difference=first)
    gained, lost = int(np.sum(new.answered & ~old.answered)), int(np.sum(old.answered & ~new.answered))
    difference = rate_difference(gained, lost, len(new.answered), intervals.confidence)
    return Paired(first=first, second=second, difference=difference, p_value=mcnemar(gained, lost))


def _too_few_cases(terms: ComparisonTerms, test: ByClass) -> Iterator[Finding]:
    """Criteria that a copy of the baseline would fail. An unseen event costs at least half of its pairs."""
    counted = {"trr": (1, test.total, "cases"), "c_index": (2, test["event"], "events")}
    for criterion in terms.criteria:
        if criterion.metric in counted and criterion.judge == "bound":
            factor, have, of = counted[criterion.metric]
            needed = cases_for_perfect(
                factor * criterion.margin, False, Intervals(confidence=terms.intervals.confidence)
            )
            if needed and have < needed:
                yield finding("too-few-for-margin", criterion=criterion.id, needed=needed, of=of, cases=have)


def _within_margin_of_a_constant(criterion: Margin, rivals: list[Standalone]) -> Iterator[Finding]:
    constant = {"c_index": 0.5, **dict.fromkeys(RATIOS, 1.0)}.get(criterion.metric)
    values = [rival.metrics[criterion.key].value for rival in rivals]
    if constant and all(value is not None and constant >= value - criterion.margin for value in values):
        yield finding("constant-within-margin", criterion=criterion.id, metric=criterion.metric, value=constant)


BIOMARKER = ComparedSurvival

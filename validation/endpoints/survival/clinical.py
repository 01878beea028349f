"""A survival biomarker in a clinical study."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd

from validation.analysis.flow import Flow, by_class
from validation.endpoints.clinical import Accounting, Answered, ClinicalTerms, Outlook, Validated
from validation.endpoints.probabilities import about_reliability
from validation.endpoints.survival import findings, power
from validation.endpoints.survival.biomarker import SurvivalBiomarker
from validation.endpoints.survival.performance import by_group, prognosis
from validation.endpoints.survival.power import ExpectedPrognosis
from validation.endpoints.survival.prognoses import Prognoses, follow_up_of
from validation.endpoints.survival.results import SurvivalResults, WithUnscored
from validation.findings import Finding, finding
from validation.protocol.criteria import MetricChoice, MetricLimit, unknown_name
from validation.stats.estimate import Estimate, Intervals
from validation.stats.follow_up import median_follow_up


class ValidatedSurvival(SurvivalBiomarker, Validated):
    expected: ExpectedPrognosis | None = None
    """With this, `greyzone check` gives each criterion's power and the cases needed."""

    checklist: ClassVar[str] = "tripod"

    def problems(self, terms: ClinicalTerms) -> Iterator[str]:
        if not terms.has_scores and not self.categories:
            yield f"the device gives only calls, so {terms.name} needs its categories."
        if not terms.has_scores and self.probabilities:
            yield f"the device gives only calls, so {terms.name} has no probabilities."
        if self.expected:
            for name in self.expected.categories:
                yield from unknown_name(name, f"a category of {terms.name}", self.categories)
            room = 1 + 1e-9 if len(self.expected.shares) == len(self.categories) else 1 - 1e-9
            if sum(self.expected.shares.values()) > room:
                yield f"the expected shares of {terms.name} add up to more than there are cases."

    def estimate(self, criterion: MetricChoice, cases: pd.DataFrame, intervals: Intervals) -> Estimate:
        return Prognoses.of(self, cases).estimate(criterion.key, intervals)

    def analyse(self, terms: ClinicalTerms, answered: Answered, accounting: Accounting) -> SurvivalResults:
        sample, with_unscored = Prognoses.of(self, answered.test), None
        if (added := answered.restored.get("unscored")) is not None:
            trr = Prognoses.of(self, pd.concat([answered.test, added])).estimate("trr", terms.intervals)
            with_unscored = WithUnscored(added=by_class(self.strata(added)), trr=trr)
        return SurvivalResults(
            **dict(accounting),
            **dict(prognosis(sample, terms.intervals)),
            median_follow_up=median_follow_up(follow_up_of(answered.test)),
            reaching_horizon=sample.follow_up.reaching(self.horizon) if self.horizon else None,
            not_adjustable=int(np.sum(sample.answered & ~sample.adjustable)),
            with_unscored=with_unscored,
            subgroups=by_group(self, terms, answered.groups),
        )

    def foresee(self, terms: ClinicalTerms, flow: Flow, test: pd.DataFrame) -> Iterator[Finding]:
        yield from findings.about_events(terms.name, flow)
        yield from findings.about_horizon(terms.name, self, test)
        yield from findings.out_of_reach(terms, flow)
        met = findings.met_by_a_constant(self, terms, test)
        # The cohort's own risk is right on the whole by definition, so that alone is no weakness of a criterion.
        if weak := [criterion.id for criterion in met if criterion.metric != "observed_over_expected"]:
            yield finding("met-without-prognosis", criteria=weak)
        yield from findings.unjudged(self, terms.name, terms.criteria)

    def inspect(self, terms: ClinicalTerms, cases: pd.DataFrame, set_name: str) -> Iterator[Finding]:
        """The test set is left to `findings`, which has its C index at hand."""
        if set_name != "test":
            yield from findings.misread(
                terms.name, set_name, Prognoses.of(self, cases).ranking(terms.intervals.confidence)
            )

    def findings(self, terms: ClinicalTerms, answered: Answered, results: Accounting) -> Iterator[Finding]:
        assert isinstance(results, SurvivalResults)
        name, sample = terms.name, Prognoses.of(self, answered.test)
        ranking = sample.ranking(terms.intervals.confidence, results.metrics["c_index"])
        yield from findings.misread(name, "test", ranking)
        yield from findings.equal_to_outcome(name, "test", sample, answered.test, "device")
        if not findings.is_prognostic(ranking, results):
            met = findings.met_by_a_constant(self, terms, answered.test)
            if all(criterion.metric == "trr" or criterion in met for criterion in terms.criteria):
                yield finding("no-prognosis-shown", biomarker=name)
        yield from findings.about_categories(name, results)
        yield from findings.about_adjusting(name, sample, terms.criteria)
        if results.probabilities:
            yield from about_reliability(name, results.probabilities)
        groups = [(f"{factor} {group.name}", group) for factor, found in results.subgroups.items() for group in found]
        if differing := [label for label, group in groups if group.p_value is not None and group.p_value < 0.05]:
            yield finding("ranking-differs-by-group", biomarker=name, groups=differing)
        yield from findings.assumptions(self)

    def outlook(self, criterion: MetricLimit, test: pd.DataFrame, intervals: Intervals) -> Outlook | None:
        if self.expected is None:
            return None
        return power.outlook(self, criterion, self.expected, follow_up_of(test).until(self.horizon), intervals)


BIOMARKER = ValidatedSurvival

"""A biomarker with levels in a clinical study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from validation.analysis.flow import ByClass, Flow, by_class
from validation.endpoints.clinical import Accounting, Answered, ClinicalTerms, Outlook, Validated
from validation.endpoints.nominal import findings, power
from validation.endpoints.nominal.biomarker import LevelledBiomarker, Nominal, Question
from validation.endpoints.nominal.performance import LevelPerformance, LevelSample
from validation.endpoints.nominal.results import LevelResults, LevelsRestored
from validation.endpoints.nominal.subgroups import break_down
from validation.findings import Finding
from validation.protocol.criteria import MetricChoice, MetricLimit, unknown_name
from validation.protocol.fields import Name
from validation.stats.auc import roc
from validation.stats.confusion import confusion
from validation.stats.estimate import Bools, Estimate, Integers, Intervals, proportion

AGAINST_REST = ("sensitivity", "specificity", "ppv", "npv", "auc")


class ValidatedLevels(LevelledBiomarker, Validated):
    expected: dict[Name, float] = {}
    """The performance to plan for, by metric or by a criterion's id. With it, `greyzone check` gives the power."""

    def problems(self, terms: ClinicalTerms) -> Iterator[str]:
        measures = {**self.measures, **{each.id: self.measures.get(each.metric) for each in terms.criteria}}
        for key, value in self.expected.items():
            yield from unknown_name(key, f"a metric or a criterion of {terms.name}", measures)
            if key in measures and not (0 < value <= 1 or (value == 0 and key != "trr")):
                yield f"expected {key} is {value:g}, and must lie between 0 and 1."

    def estimate(self, criterion: MetricChoice, cases: pd.DataFrame, intervals: Intervals) -> Estimate:
        return LevelSample.of(self, cases).estimate(self.question(criterion), intervals)

    def analyse(self, terms: ClinicalTerms, answered: Answered, accounting: Accounting) -> LevelResults:
        def measured(cases: pd.DataFrame, reference: str = "reference") -> LevelPerformance:
            return LevelSample.of(self, cases[cases[reference] != ""], reference).performance(terms.intervals)

        def against_rest(chosen: Bools) -> dict[str, Estimate]:
            return {metric: sample.estimate(Question(metric, chosen), terms.intervals) for metric in AGAINST_REST}

        test, sizes = answered.test, _sizes(accounting.flow.sets["test"])
        sample, splits = LevelSample.of(self, test), self._splits()
        performance, table = sample.performance(terms.intervals), confusion(*sample.graded)
        return LevelResults(
            **dict(accounting),
            **dict(performance),
            answers="probabilities" if sample.probabilities is not None else "score" if terms.has_scores else "calls",
            majority_baseline=proportion(int(sizes.max()), len(test), terms.intervals),
            against_rest={
                qualifier: {level: against_rest(chosen) for level, chosen in by_level.items()}
                for qualifier, by_level in splits.items()
            },
            roc={
                level: roc(sample.positive(chosen), sample.scores_for(chosen))
                for level, chosen in splits[self.qualifiers[-1]].items()
            },
            steps={steps: int(table.trace(steps)) for steps in range(1 - len(table), len(table)) if self.ordered},
            secondary={label: measured(test, f"reference:{label}") for label in self.secondary_references},
            restored={
                exclusion: LevelsRestored(
                    **dict(measured(pd.concat([test, added]))), added=by_class(self.strata(added))
                )
                for exclusion, added in answered.restored.items()
            },
            subgroups=break_down(self, terms, answered.groups, performance),
        )

    def _splits(self) -> dict[str, dict[str, Bools]]:
        """Every way in which a criterion can choose levels, by qualifier and level."""
        every = {name: {str(level): self.chosen(name, level) for level in self.levels} for name in self.qualifiers}
        return {name: {level: some for level, some in by.items() if not some.all()} for name, by in every.items()}

    def foresee(self, terms: ClinicalTerms, flow: Flow, test: pd.DataFrame) -> Iterator[Finding]:
        sizes = _sizes(flow.sets["test"])
        yield from findings.about_design(terms.name, flow.sets["test"], terms.criteria)
        for criterion in terms.criteria:
            yield from power.out_of_reach(criterion, self.question(criterion), sizes, terms.intervals)
        yield from findings.met_by_a_constant(self, terms, sizes)

    def inspect(self, terms: ClinicalTerms, cases: pd.DataFrame, set_name: str) -> Iterator[Finding]:
        return findings.misread(terms.name, LevelSample.of(self, cases))

    def findings(self, terms: ClinicalTerms, answered: Answered, results: Accounting) -> Iterator[Finding]:
        assert isinstance(results, LevelResults)
        yield from findings.about_usefulness(terms.name, LevelSample.of(self, answered.test))
        yield from findings.limitations(terms.name, results)

    def outlook(self, criterion: MetricLimit, test: pd.DataFrame, intervals: Intervals) -> Outlook | None:
        expected = self.expected.get(criterion.id, self.expected.get(criterion.metric))
        if expected is None or (criterion.metric == "auc" and criterion.judge == "estimate"):
            return None
        sizes, trr = _sizes(by_class(self.strata(test))), self.expected.get("trr", 1)
        return power.outlook(criterion, self.question(criterion), sizes, self.ordered, expected, trr, intervals)


def _sizes(cases: ByClass) -> Integers:
    return np.array(list(cases.sizes.values()))


class ValidatedNominal(ValidatedLevels, Nominal):
    """A biomarker whose levels have no order, against a reference."""


BIOMARKER = ValidatedNominal

"""A continuous biomarker in a clinical study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from validation.analysis.flow import Flow
from validation.endpoints.clinical import Accounting, Answered, ClinicalTerms, Outlook, Validated
from validation.endpoints.continuous import findings, groups, power
from validation.endpoints.continuous.biomarker import AT_A_CUT_OFF, ContinuousBiomarker
from validation.endpoints.continuous.power import ExpectedErrors
from validation.endpoints.continuous.readings import LIMITS, Closeness, Readings
from validation.endpoints.continuous.results import ContinuousResults
from validation.findings import Finding
from validation.protocol.criteria import MetricChoice, MetricLimit
from validation.record.tables import numbers
from validation.stats.estimate import Estimate, Intervals, proportion
from validation.stats.measurements import are_within


class ValidatedContinuous(ContinuousBiomarker, Validated):
    expected: ExpectedErrors | None = None
    """With this, `greyzone check` gives each criterion's power and the cases needed."""

    def short_form_problems(self, terms: ClinicalTerms) -> Iterator[str]:
        if not any(each.tolerance or each.metric in AT_A_CUT_OFF for each in terms.criteria):
            yield (
                f"the short form lists discordant cases, and nothing says when a value of {terms.name} is discordant. "
                "Add a criterion on `within` a tolerance, or on `accuracy` at a cut-off."
            )

    def discordant(self, terms: ClinicalTerms, test: pd.DataFrame) -> pd.DataFrame:
        """Beyond any criterion's tolerance, or on the other side of any criterion's cut-off."""
        readings, apart = Readings.of(test), np.zeros(len(test), dtype=bool)
        answered = np.isfinite(readings.results)
        for each in terms.criteria:
            if each.tolerance:
                apart |= answered & ~are_within(readings.reference, readings.results, each.tolerance)
            elif each.at is not None and each.metric in AT_A_CUT_OFF:
                apart |= answered & ((readings.results >= each.at) != (readings.reference >= each.at))
        return test[apart]

    def estimate(self, criterion: MetricChoice, cases: pd.DataFrame, intervals: Intervals) -> Estimate:
        return Readings.of(cases).estimate(criterion, intervals)

    def analyse(self, terms: ClinicalTerms, answered: Answered, accounting: Accounting) -> ContinuousResults:
        test, intervals = answered.test, terms.intervals

        def measured(readings: Readings) -> Closeness:
            return readings.closeness(terms.criteria, intervals)

        overall = Readings.of(test)
        closeness, cut_offs = measured(overall), {each.at for each in terms.criteria if each.at is not None}
        return ContinuousResults(
            **dict(accounting),
            **dict(closeness),
            points=overall.points(),
            bands=groups.by_level(terms, overall),
            cut_offs=[overall.cut(at, intervals) for at in sorted(cut_offs)],
            within_limits=_within_limits(overall, closeness, intervals),
            pearson_within_sites=groups.pearson_within_sites(overall, test["site"]) if terms.has_sites else None,
            secondary={
                label: measured(Readings.of(test[test[f"reference:{label}"] != ""], f"reference:{label}"))
                for label in self.secondary_references
            },
            restored={
                exclusion: measured(Readings.of(pd.concat([test, added])))
                for exclusion, added in answered.restored.items()
            },
            subgroups=groups.break_down(terms, answered.groups, test, overall),
        )

    def foresee(self, terms: ClinicalTerms, flow: Flow, test: pd.DataFrame) -> Iterator[Finding]:
        reference = numbers(test["reference"])
        yield from findings.about_references(terms.name, self, reference, terms.criteria)
        yield from findings.out_of_reach(terms, reference)
        yield from findings.met_by_a_constant(terms, reference)

    def inspect(self, terms: ClinicalTerms, cases: pd.DataFrame, set_name: str) -> Iterator[Finding]:
        return findings.misread(terms.name, set_name, Readings.of(cases))

    def findings(self, terms: ClinicalTerms, answered: Answered, results: Accounting) -> Iterator[Finding]:
        assert isinstance(results, ContinuousResults)
        readings = Readings.of(answered.test)
        yield from findings.unrelated(terms.name, readings)
        yield from findings.no_better_than_a_constant(terms, readings)
        yield from findings.limitations(terms.name, results)

    def outlook(self, criterion: MetricLimit, test: pd.DataFrame, intervals: Intervals) -> Outlook | None:
        if self.expected is None:
            return None
        return power.outlook(criterion, self.expected, numbers(test["reference"]), intervals)


def _within_limits(readings: Readings, closeness: Closeness, intervals: Intervals) -> Estimate:
    lower, upper = (closeness.metrics[limit.metric].value for limit in LIMITS)
    if lower is None or upper is None:
        return Estimate(reason="there are no limits of agreement")
    differences = readings.measured.differences
    inside = np.isclose(differences, np.clip(differences, lower, upper), atol=0)
    return proportion(int(inside.sum()), len(differences), intervals)


BIOMARKER = ValidatedContinuous

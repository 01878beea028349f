"""A binary biomarker in a clinical study."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Self

import pandas as pd
from pydantic import Field, model_validator

from device.decision import Thresholds
from validation.analysis.findings import uncovered
from validation.analysis.flow import Flow, by_class
from validation.analysis.listings import Listing
from validation.endpoints.binary import findings, power, sizes
from validation.endpoints.binary.biomarker import OF_CALLS
from validation.endpoints.binary.curves import histogram, trade_offs
from validation.endpoints.binary.fitting import FIT_LIMITS, FittedBiomarker, targets_of
from validation.endpoints.binary.kappa import kappa_of
from validation.endpoints.binary.misreading import misread
from validation.endpoints.binary.performance import Performance, Sample
from validation.endpoints.binary.power import Expected
from validation.endpoints.binary.probabilities import ProbableBinary, besides_probabilities, forecast_of
from validation.endpoints.binary.results import BinaryResults, EarlyCalling, Restored
from validation.endpoints.binary.subgroups import break_down
from validation.endpoints.binary.usefulness import about_usefulness
from validation.endpoints.clinical import Accounting, Answered, ClinicalTerms, Outlook, Validated
from validation.endpoints.endpoint import OwnRule
from validation.endpoints.probabilities import OF_PROBABILITIES, about_reliability
from validation.findings import Finding, finding
from validation.protocol.criteria import AGREEMENTS, MetricChoice, MetricLimit
from validation.record.devices import OperatingPoint
from validation.record.tables import numbers
from validation.stats.auc import auc_within, roc
from validation.stats.differences import score_shift
from validation.stats.estimate import Estimate, Intervals
from validation.stats.metrics import NEGATIVE_ONLY, at_prevalence, context


class ValidatedBinary(ProbableBinary, FittedBiomarker, Validated):
    thresholds: Thresholds | None = None
    """For the method `fixed`. A bundle has its own, which these override."""
    prevalences: list[Annotated[float, Field(gt=0, lt=1)]] = [0.1, 0.25, 0.5, 0.75, 0.9]
    """Shares of positives at which PPV and NPV are also given."""
    expected: Expected | None = None
    """With this, `greyzone check` and the report give each criterion's power and the cases needed."""

    @model_validator(mode="after")
    def _fits_its_calls(self) -> Self:
        if self.negative_only and self.thresholds and self.thresholds.positive is not None:
            raise ValueError("a negative-only biomarker has no positive threshold")
        needed = {"npv"} if self.negative_only else {"sensitivity", "specificity"}
        optional = {"trr", "auc", *OF_PROBABILITIES}
        stated = self.expected.model_dump(exclude_none=True, exclude=optional) if self.expected else needed
        if sorted(AGREEMENTS.get(metric, metric) for metric in stated) != sorted(needed):
            raise ValueError(f"expected takes trr, {', '.join(sorted(needed))} and optionally auc")
        return self

    @property
    def stated_thresholds(self) -> Thresholds | None:
        return self.thresholds

    def problems(self, terms: ClinicalTerms) -> Iterator[str]:
        name, fitting = terms.name, terms.fitting
        if self.probabilities and not terms.has_scores:
            yield f"the device gives only calls, so {name} has no probabilities."
        if fitting and fitting.fits:
            if self.thresholds:
                yield f"{name} states thresholds, but the method is {fitting.method}. Use fixed, or drop them."
            return
        if not (fitting or terms.makes_calls):
            yield f'"thresholds" is required for {name}: say {{method: fixed}}, or fit them as empirical or guaranteed.'
        elif not (terms.makes_calls or self.thresholds):
            yield f"{name} needs thresholds, because the method is fixed."
        if self.model_dump(include={"target_accuracy", *FIT_LIMITS}, exclude_none=True):
            yield f"{name} has limits for a fit, but the method is fixed. Make them criteria."

    def undecided(self, test: pd.DataFrame) -> "pd.Series[bool]":
        return ~test["call"].isin(self.classes)

    def operating_point(self, terms: ClinicalTerms, rule: OwnRule, threshold_set: pd.DataFrame) -> OperatingPoint:
        if terms.fitting and terms.fitting.fits:
            return self.fit(terms.name, terms.fitting, threshold_set)
        edges = self.thresholds or rule.thresholds
        positive = None if self.negative_only else edges.positive
        return OperatingPoint(biomarker=terms.name, negative=edges.negative, positive=positive)

    def estimate(self, criterion: MetricChoice, cases: pd.DataFrame, intervals: Intervals) -> Estimate:
        if criterion.metric in OF_PROBABILITIES:
            return forecast_of(Sample.of(cases)).measure(criterion.metric, intervals.confidence).estimate
        return Sample.of(cases).estimate(criterion.metric, intervals)

    def analyse(self, terms: ClinicalTerms, answered: Answered, accounting: Accounting) -> BinaryResults:
        intervals, fitting, test, point = terms.intervals, terms.fitting, answered.test, answered.point

        def measured(sample: Sample) -> Performance:
            found = sample.performance(intervals, self.negative_only)
            kappa = NEGATIVE_ONLY if self.negative_only else kappa_of(found.counts, intervals)
            agreements = {} if self.gold_standard else {name: found.metrics[same] for name, same in AGREEMENTS.items()}
            return Performance(counts=found.counts, metrics=found.metrics | {"kappa": kappa} | agreements)

        sample, calibration = Sample.of(test), Sample.of(answered.cases[answered.cases["set"] == "threshold"])
        performance, calibrated = measured(sample), "threshold" in accounting.flow.sets
        return BinaryResults(
            **dict(accounting),
            **dict(performance),
            thresholds=point.thresholds,
            qualified=point.qualified,
            best_accuracy=point.best_accuracy,
            context=context(performance.counts, intervals, self.negative_only),
            at_prevalence={
                str(prevalence): at_prevalence(performance.counts, prevalence, intervals, self.negative_only)
                for prevalence in self.prevalences
            },
            auc_within_sites=_auc_within_sites(sample, test, intervals) if terms.has_sites else None,
            threshold_set=measured(calibration) if calibrated else None,
            shift=score_shift(calibration.scores, sample.scores) if calibrated else None,
            before=measured(Sample.of(test, "reference", "score_before", "call_before"))
            if "call_before" in test
            else None,
            early=_early(test) if "early_tiles" in test else None,
            secondary={
                label: measured(Sample.of(test[test[f"reference:{label}"] != ""], f"reference:{label}"))
                for label in self.secondary_references
            },
            restored={
                exclusion: Restored(
                    **dict(measured(Sample.of(pd.concat([test, added])))), added=by_class(self.strata(added))
                )
                for exclusion, added in answered.restored.items()
            },
            sample_size=list(sizes.check_sizes(accounting.flow, terms.sample_size)),
            subgroups=break_down(terms, answered.groups, performance.counts, self.negative_only),
            histogram=histogram(sample),
            roc=roc(sample.positive, sample.scores),
            probabilities=forecast_of(sample).reliability(intervals.confidence) if self.probabilities else None,
            trade_off=trade_offs(calibration, sample, targets_of(self, fitting)) if fitting and fitting.fits else [],
        )

    def foresee(self, terms: ClinicalTerms, flow: Flow, test: pd.DataFrame) -> Iterator[Finding]:
        yield from self.unjudged_probabilities(terms.name, terms.criteria)
        terms = replace(terms, criteria=besides_probabilities(terms.criteria))
        yield from sizes.out_of_reach(terms, flow.sets["test"], self.negative_only)
        yield from sizes.met_by_a_constant(terms, flow.sets["test"], self.negative_only)
        yield from uncovered(terms.name, (criterion.metric for criterion in terms.criteria), OF_CALLS)
        yield from sizes.about_sizes(terms, flow, powered=self.expected is not None)

    def inspect(self, terms: ClinicalTerms, cases: pd.DataFrame, set_name: str) -> Iterator[Finding]:
        return misread(terms.name, set_name, cases)

    def findings(self, terms: ClinicalTerms, answered: Answered, results: Accounting) -> Iterator[Finding]:
        assert isinstance(results, BinaryResults)
        if terms.fitting and terms.fitting.fits:
            yield from self.about_fit(terms.fitting, answered.point)
            yield finding("fitted-in-cohort")
        if results.qualified:
            yield from findings.no_calls(terms.name, results.counts, besides_probabilities(terms.criteria))
        judged = {criterion.metric for criterion in terms.criteria}
        yield from about_usefulness(terms.name, results, judged, self.negative_only, self.thresholds)
        if results.probabilities:
            yield from about_reliability(terms.name, results.probabilities)
        yield from findings.limitations(terms.name, results)

    def outlook(self, criterion: MetricLimit, test: pd.DataFrame, intervals: Intervals) -> Outlook | None:
        if self.expected is None:
            return None
        return power.outlook(criterion, self.expected, by_class(self.strata(test)), intervals)

    def describe(self, terms: ClinicalTerms, flow: Flow) -> Iterator[Listing]:
        rows = [
            [
                terms.name,
                check.of,
                check.cases.total,
                check.needed or "a class is empty",
                "yes" if check.passed else "NO",
            ]
            for check in sizes.check_sizes(flow, terms.sample_size)
        ]
        yield Listing("Sample size, to estimate prevalence", ["biomarker", "of", "cases", "needed", "enough"], rows)


def _auc_within_sites(sample: Sample, test: pd.DataFrame, intervals: Intervals) -> Estimate:
    sites = test["site"].to_numpy(str)
    known = sample[sites != ""]
    return auc_within(known.positive, known.scores, sites[sites != ""], intervals.confidence)


def _early(test: pd.DataFrame) -> EarlyCalling | None:
    scored = test[test["call"] != "no_result"]
    if scored.empty:
        return None
    changed = (scored["call"] != scored["call_from_every_tile"]).sum()
    return EarlyCalling(changed=changed, mean_tiles=numbers(scored["early_tiles"]).mean())


BIOMARKER = ValidatedBinary

"""The cohort and its split, before anything is scored, and what `greyzone check` shows of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from device.errors import InputError
from validation.analysis.flow import RowOutcome
from validation.analysis.listings import Listing, joined, list_cohort, list_findings
from validation.analysis.patients import refuse_patients_in_two_sets
from validation.analysis.power import list_power
from validation.cohort.cases import Cohort, checked_cases, load_cohort
from validation.cohort.inputs import Inputs
from validation.cohort.split import clinical_sizes, deal, sizes_of, would_test
from validation.endpoints.endpoint import flows_of
from validation.findings import Finding
from validation.protocol.text import place_of
from validation.record.tables import rows_of
from validation.scoring.abilities import Tunable
from validation.scoring.awaited import open_source
from validation.scoring.source import Source
from validation.studies.clinical.findings import about_cases
from validation.studies.clinical.power import power_of
from validation.studies.clinical.protocol import ClinicalProtocol
from validation.studies.study import Plan

RESTORED = ("disagreement", "unscored")
"""Exclusions that may flatter a device, so the test set is also reported with those cases kept."""


@dataclass(frozen=True)
class ClinicalPlan(Plan):
    cohort: Cohort
    source: Source

    @property
    def under_test(self) -> Source:
        return self.source

    @property
    def rows(self) -> pd.DataFrame:
        return pd.concat([self.cohort.rows, self.source.rows(self.cases)])

    @property
    def trained_in_threshold_set(self) -> pd.DataFrame:
        return self.source.trained_on(self.cases[self.cases["set"] == "threshold"])

    def of(self, biomarker: str, set_name: str) -> pd.DataFrame:
        return self.cases[(self.cases["biomarker"] == biomarker) & (self.cases["set"] == set_name)]


def plan(protocol: ClinicalProtocol, inputs: Inputs) -> ClinicalPlan:
    column = protocol.split.column if protocol.split else None
    cohort = load_cohort(protocol.cases, protocol.biomarkers, inputs, protocol.factors, sets=column)
    source = open_source(protocol.device, protocol.biomarkers, inputs)
    cases = source.assign(cohort.cases, protocol.cases.file, protocol.seed)
    cases = pd.concat(_split(cases[cases["biomarker"] == name], name, protocol) for name in protocol.biomarkers)
    # Keeping the disagreeing cases does not bring back those of them that are also unscored.
    disagreeing = cases[cases["exclusion"] == "disagreement"]
    cases.loc[disagreeing.index[source.leaves_out(disagreeing)], "restored"] = ""
    refuse_patients_in_two_sets(cases)
    source.expect(cases[needs_score(cases) | (cases["set"] == "fine_tune")])
    if problems := list(_problems(protocol, cases, source)):
        raise InputError(*problems)
    return ClinicalPlan(checked_cases(cases), cohort, source)


def needs_score(cases: pd.DataFrame) -> "pd.Series[bool]":
    return cases["set"].isin(["test", "threshold"]) | (cases["restored"] == "test")


def describe(protocol: ClinicalProtocol, plan: ClinicalPlan) -> Iterator[Listing]:
    """It never looks at the answer for a test case."""
    tested = plan.source.verified(plan.cases[plan.cases["set"] == "test"])
    flows = flows_of(protocol.biomarkers, plan.cases, protocol.cases)
    own: list[Listing] = []
    foreseen: list[Finding] = []
    for name, biomarker in protocol.biomarkers.items():
        terms, threshold_set = protocol.terms(name), plan.of(name, "threshold")
        own += biomarker.describe(terms, flows[name])
        if len(threshold_set) and not protocol.device.reads_slides:
            foreseen += biomarker.inspect(terms, plan.source.score(threshold_set), "threshold")
        foreseen += biomarker.foresee(terms, flows[name], plan.of(name, "test"))
    foreseen += [*protocol.device.findings(tested), *protocol.short_of_plan(flows)]
    foreseen += about_cases(protocol, plan.cases, rows_of(plan.rows, RowOutcome), plan.trained_in_threshold_set)
    yield from list_cohort(flows, plan.cohort.values, plan.rows)
    yield from joined(own)
    yield from list_findings(foreseen, protocol.accept)


def _split(cases: pd.DataFrame, name: str, protocol: ClinicalProtocol) -> pd.DataFrame:
    cases, split, biomarker = cases.assign(restored=""), protocol.split, protocol.biomarkers[name]
    kept, left_out = cases["set"] != "excluded", cases[cases["exclusion"].isin(RESTORED)]
    restored = left_out.index
    if split and split.calibration:
        strata = biomarker.strata(cases)
        sizes = clinical_sizes(sizes_of(strata[kept]), split.calibration, split.fine_tune, biomarker.draw)
        cases.loc[kept, "set"] = deal(cases[kept], strata, sizes, protocol.seed, name)
        if len(left_out):
            restored = left_out.index[would_test(left_out, cases[kept], strata, protocol.seed, name)]
    elif split:
        cases.loc[kept, "set"] = cases["supplied_set"]
        restored = left_out.index[left_out["supplied_set"] == "test"]
    cases.loc[restored, "restored"] = "test"
    return cases


def _problems(protocol: ClinicalProtocol, cases: pd.DataFrame, source: Source) -> Iterator[str]:
    if (cases["set"] == "fine_tune").any():
        if isinstance(source, Tunable) and protocol.fits:
            yield from source.tuning_problems()
        else:
            needs = "a bundle on slides, and thresholds that are fitted afterwards"
            yield f"{place_of(protocol.id)}a fine-tuning set needs {needs}."
    for name, biomarker in protocol.biomarkers.items():
        yield from biomarker.rule_problems(name, source.rule(name))


def power(protocol: ClinicalProtocol, plan: ClinicalPlan | None) -> Iterator[Listing]:
    for title, test in protocol.sets_to_size(plan.cases if plan else None).items():
        yield list_power(title, power_of(protocol, test), protocol.acceptance, "biomarker")

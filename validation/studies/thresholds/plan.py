"""The cases of the fit, before anything is scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from device.errors import InputError
from validation.analysis.flow import RowOutcome
from validation.analysis.listings import Listing, list_cohort, list_findings
from validation.cohort.cases import Cohort, checked_cases, load_cohort
from validation.cohort.inputs import Inputs
from validation.cohort.split import deal, sizes_of
from validation.endpoints.endpoint import flows_of
from validation.record.tables import rows_of
from validation.scoring.awaited import open_source
from validation.scoring.source import Source
from validation.studies.study import Plan
from validation.studies.thresholds.findings import foreseen
from validation.studies.thresholds.protocol import ThresholdsProtocol


@dataclass(frozen=True)
class ThresholdsPlan(Plan):
    cohort: Cohort
    source: Source

    @property
    def under_test(self) -> Source:
        return self.source

    @property
    def threshold_set(self) -> pd.DataFrame:
        return self.cases[self.cases["set"] == "threshold"]

    @property
    def rows(self) -> pd.DataFrame:
        return pd.concat([self.cohort.rows, self.source.rows(self.cases)])


def plan(protocol: ThresholdsProtocol, inputs: Inputs) -> ThresholdsPlan:
    cohort = load_cohort(protocol.cases, protocol.biomarkers, inputs)
    source = open_source(protocol.device, protocol.biomarkers, inputs)
    biomarkers = protocol.biomarkers.items()
    if problems := [line for name, each in biomarkers for line in each.rule_problems(name, source.rule(name))]:
        raise InputError(*problems)
    cases = source.assign(cohort.cases, protocol.cases.file, protocol.seed)
    cases = pd.concat(_drawn(cases[cases["biomarker"] == name], name, protocol) for name in protocol.biomarkers)
    planned = ThresholdsPlan(checked_cases(cases), cohort, source)
    source.expect(planned.threshold_set)
    return planned


def _drawn(cases: pd.DataFrame, name: str, protocol: ThresholdsProtocol) -> pd.DataFrame:
    """All cases, or as many as the population's ratio of the classes allows."""
    cases, biomarker, kept = cases.copy(), protocol.biomarkers[name], cases["set"] != "excluded"
    strata = biomarker.strata(cases)
    sizes = {"threshold": biomarker.draw(sizes_of(strata[kept]), Decimal(1))}
    cases.loc[kept, "set"] = deal(cases[kept], strata, sizes, protocol.seed, name)
    return cases


def describe(protocol: ThresholdsProtocol, plan: ThresholdsPlan) -> Iterator[Listing]:
    yield from list_cohort(flows_of(protocol.biomarkers, plan.cases, protocol.cases), plan.cohort.values, plan.rows)
    trained = plan.source.trained_on(plan.threshold_set)
    yield from list_findings(foreseen(protocol, plan.cases, rows_of(plan.rows, RowOutcome), trained), protocol.accept)

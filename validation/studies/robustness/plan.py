"""The cases and their slides, before anything is scored."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from validation.analysis.caveats import about_device
from validation.analysis.flow import trace
from validation.analysis.listings import Listing, list_cohort
from validation.cohort.cases import CASES, Cohort, load_cohort
from validation.cohort.inputs import Inputs
from validation.scoring.calling import require_thresholds
from validation.scoring.from_bundle import BundleSource
from validation.studies.robustness.findings import gaps, out_of_reach
from validation.studies.robustness.protocol import RobustnessProtocol
from validation.studies.study import Plan


@dataclass(frozen=True)
class RobustnessPlan(Plan):
    cohort: Cohort
    source: BundleSource

    @property
    def test(self) -> pd.DataFrame:
        return self.cases[self.cases["set"] == "test"]

    @property
    def rows(self) -> pd.DataFrame:
        return pd.concat([self.cohort.rows, self.source.rows(self.cases)])


def plan(protocol: RobustnessProtocol, inputs: Inputs) -> RobustnessPlan:
    cohort = load_cohort(protocol.cases, protocol.biomarkers, inputs)
    source = BundleSource.open(protocol.device, protocol.biomarkers, inputs)
    require_thresholds(source, protocol.biomarkers)
    planned = RobustnessPlan(
        CASES.validate(source.assign(cohort.cases, protocol.cases.file, protocol.seed)), cohort, source
    )
    source.expect(planned.test)
    return planned


def describe(protocol: RobustnessProtocol, plan: RobustnessPlan) -> Iterator[Listing]:
    cases, conditions = plan.cases, protocol.alterations.conditions
    flows = {name: trace(cases[cases["biomarker"] == name], protocol.cases) for name in protocol.biomarkers}
    yield from list_cohort(flows, plan.cohort.values, plan.rows)
    slides = len(set(plan.test["slide"]) - {""})
    work = f"{slides:,} slides, each as it is and under {len(conditions)} conditions."
    yield Listing("To score", notes=[work])
    yield Listing("Will fail", notes=list(out_of_reach(protocol, flows)))
    weaknesses = [*gaps(protocol), *about_device(plan.source.verified(plan.test), protocol.device)]
    yield Listing("Would weaken the verdict", notes=weaknesses)

"""What `greyzone check` shows. It never looks at the score of a test case."""

from collections.abc import Iterator, Mapping

import pandas as pd

from validation.analysis.caveats import about_device
from validation.analysis.flow import Flow, trace
from validation.analysis.listings import Listing, list_cohort
from validation.analysis.misreading import misread
from validation.studies.clinical.findings import gaps
from validation.studies.clinical.plan import ClinicalPlan
from validation.studies.clinical.planning import TARGET_POWER, outlook
from validation.studies.clinical.protocol import ClinicalProtocol
from validation.studies.clinical.sizes import check_sizes, met_by_a_constant, out_of_reach, size_failures
from validation.wording import listed


def describe(protocol: ClinicalProtocol, plan: ClinicalPlan) -> Iterator[Listing]:
    cases = plan.cases
    tested = plan.source.verified(cases[cases["set"] == "test"])
    flows = {name: trace(cases[cases["biomarker"] == name], protocol.cases) for name in protocol.biomarkers}
    yield from list_cohort(flows, plan.cohort.values, pd.concat([plan.cohort.rows, plan.source.rows(cases)]))
    sizes = [
        [name, check.of, check.cases.total, check.needed or "a class is empty", "yes" if check.passed else "NO"]
        for name, flow in flows.items()
        for check in check_sizes(flow, protocol.sample_size)
    ]
    yield Listing("Sample size, to estimate prevalence", ["biomarker", "of", "cases", "needed", "enough"], sizes)
    yield _power(protocol, flows)
    yield Listing("Will fail", notes=[*size_failures(protocol, flows), *out_of_reach(protocol, flows)])
    weaknesses = [*met_by_a_constant(protocol, flows), *gaps(protocol), *about_device(tested, protocol.device)]
    yield Listing("Would weaken the verdict", notes=[*_misread_scores(protocol, plan), *weaknesses])


def _power(protocol: ClinicalProtocol, flows: Mapping[str, Flow]) -> Listing:
    rows, unplanned = [], []
    for criterion in protocol.acceptance:
        expected, test = protocol.biomarkers[criterion.biomarker].expected, flows[criterion.biomarker].sets["test"]
        if found := expected and outlook(criterion, expected, test, protocol.intervals):
            needed = found.test_cases_needed or "out of reach"
            rows.append(
                [
                    criterion.id,
                    criterion.metric,
                    criterion.limit,
                    f"{found.expected:.3f}",
                    f"{found.power:.0%}",
                    test.total,
                    needed,
                ]
            )
        else:
            unplanned.append(criterion.id)
    header = ["criterion", "metric", "limit", "expected", "power", "test cases", f"for {TARGET_POWER:.0%} power"]
    notes = [f"For the power of {listed(unplanned)}, state `expected` under the biomarker."] if unplanned else []
    return Listing("Power, on the whole test set", header, rows, notes)


def _misread_scores(protocol: ClinicalProtocol, plan: ClinicalPlan) -> Iterator[str]:
    if protocol.device.scores:
        calibration = plan.source.score(plan.cases[plan.cases["set"] == "threshold"])
        for name, cases in calibration.groupby("biomarker", sort=False):
            yield from misread(str(name), "threshold", cases.astype({"score": str}).fillna(""))

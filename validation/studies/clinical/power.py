"""The chance that each criterion is met by a device that performs as the protocol expects. It needs no answers."""

from collections.abc import Iterator

import pandas as pd

from device.schema import Frozen
from validation.endpoints.clinical import TARGET_POWER
from validation.studies.clinical.protocol import ClinicalProtocol


class CriterionPower(Frozen):
    criterion: str
    form: str
    """How `expected` is printed."""
    expected: float
    cases: int
    power: float
    target: float = TARGET_POWER
    cases_needed: int | None
    """For the `target` power. None where the expected value does not beat the limit."""


def power_of(protocol: ClinicalProtocol, test: pd.DataFrame) -> Iterator[CriterionPower]:
    """`test` has the references of every biomarker's test cases. A criterion with nothing expected is left out."""
    by_biomarker = {name: test[test["biomarker"] == name] for name in protocol.biomarkers}
    for criterion in protocol.acceptance:
        biomarker, cases = protocol.biomarkers[criterion.biomarker], by_biomarker[criterion.biomarker]
        if found := biomarker.outlook(criterion, cases, protocol.intervals):
            yield CriterionPower(
                criterion=criterion.id,
                form=biomarker.measures[criterion.metric].form,
                expected=found.expected,
                cases=len(cases),
                power=found.power,
                cases_needed=found.test_cases_needed,
            )

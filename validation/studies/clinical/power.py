"""The chance that each criterion is met by a device that performs as the protocol expects. It needs no answers."""

from collections.abc import Iterator

import pandas as pd

from validation.analysis.power import CriterionPower
from validation.studies.clinical.protocol import ClinicalProtocol


def power_of(protocol: ClinicalProtocol, test: pd.DataFrame) -> Iterator[CriterionPower]:
    """`test` has the references of every biomarker's test cases. A criterion with nothing expected is left out."""
    by_biomarker = {name: test[test["biomarker"] == name] for name in protocol.biomarkers}
    for criterion in protocol.acceptance:
        biomarker, cases = protocol.biomarkers[criterion.biomarker], by_biomarker[criterion.biomarker]
        if len(cases) and (found := biomarker.outlook(criterion, cases, protocol.intervals)):
            yield CriterionPower(
                criterion=criterion.id,
                form=biomarker.measures[criterion.metric].form,
                expected=found.expected,
                cases=len(cases),
                power=found.power,
                cases_needed=found.test_cases_needed,
            )

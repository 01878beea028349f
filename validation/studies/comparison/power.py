"""The chance that each margin is met by a candidate that differs from its baseline as the protocol expects."""

import math
from collections.abc import Iterator

import pandas as pd

from validation.analysis.flow import by_class
from validation.analysis.power import TARGET_POWER, CriterionPower
from validation.stats import paired_power
from validation.studies.comparison.protocol import ComparisonProtocol, ExpectedChange, NonInferiority


def power_of(protocol: ComparisonProtocol, test: pd.DataFrame) -> Iterator[CriterionPower]:
    """`test` has the references of every biomarker's test cases. The power is that against one baseline."""
    for criterion in protocol.acceptance:
        cases = test[test["biomarker"] == criterion.biomarker]
        if criterion.expected and len(cases):
            power = _power(protocol, criterion, criterion.expected, cases)
            yield CriterionPower(
                criterion=criterion.id,
                form=protocol.biomarkers[criterion.biomarker].measures[criterion.metric].form,
                expected=criterion.expected.difference,
                cases=len(cases),
                power=power(1),
                cases_needed=paired_power.cases_for(power, len(cases), TARGET_POWER),
            )


def _power(
    protocol: ComparisonProtocol, criterion: NonInferiority, expected: ExpectedChange, cases: pd.DataFrame
) -> paired_power.Power:
    biomarker, confidence = protocol.biomarkers[criterion.biomarker], protocol.intervals.confidence
    better, margin = biomarker.measures[criterion.metric].better, criterion.margin
    gain = -expected.difference if better == "lower" else expected.difference
    if expected.pilot:
        half = expected.pilot.half_width * math.sqrt(expected.pilot.cases / len(cases))
        return paired_power.from_pilot(half, gain, margin, confidence, both_sides=better == "neither")
    sizes = [size * expected.counted for size in biomarker.resting_on(criterion, by_class(biomarker.strata(cases)))]
    if expected.discordance:
        return paired_power.of_rates(sizes[0], gain, expected.discordance, margin, confidence)
    assert expected.baseline and expected.correlation is not None
    return paired_power.of_aucs((sizes[0], sizes[1]), expected.baseline, gain, expected.correlation, margin, confidence)

"""What the cases of a fit say about its thresholds."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from validation.analysis.findings import about_exclusions, about_unknown_cases, fitted_on_training_cases
from validation.analysis.flow import Flow, RowOutcome
from validation.analysis.patients import repeated_patients
from validation.findings import Finding, finding
from validation.record.devices import OperatingPoint
from validation.record.tables import Tables, rows_of
from validation.studies.thresholds.protocol import ThresholdsProtocol


def foreseen(
    protocol: ThresholdsProtocol, cases: pd.DataFrame, rows: Sequence[RowOutcome], trained: pd.DataFrame
) -> Iterator[Finding]:
    """What is known before any score is."""
    if protocol.thresholds.confidence:  # it counts each case as a patient of its own, as a test does
        yield from repeated_patients(cases.replace({"set": {"threshold": "test"}}))
    yield from about_unknown_cases(rows)
    yield from fitted_on_training_cases(trained, protocol.thresholds)


def findings(
    protocol: ThresholdsProtocol,
    tables: Tables,
    used: Mapping[str, pd.DataFrame],
    points: Mapping[str, OperatingPoint],
    flows: Mapping[str, Flow],
) -> Iterator[Finding]:
    yield finding("fit-is-no-test")
    rows = rows_of(tables["rows"], RowOutcome)
    yield from foreseen(protocol, tables["cases"], rows, tables["trained_in_threshold_set"])
    for name, biomarker in protocol.biomarkers.items():
        yield from biomarker.findings(protocol.thresholds, used[name], points[name])
        if missing := int((used[name]["call"] == "no_result").sum()):
            yield finding("fitted-without-scores", biomarker=name, missing=missing, cases=len(used[name]))
    yield from about_exclusions(flows)

"""What a precision study's design and data say about its evidence."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from device.decision import Call
from validation.analysis.criteria import Judgement
from validation.analysis.findings import about_judging, about_missing, beyond_reach
from validation.analysis.flow import RowOutcome
from validation.analysis.patients import repeated_patients
from validation.endpoints.precision import Repeatability
from validation.findings import Finding, finding
from validation.record.devices import Tested
from validation.studies.precision.design import pair_sets
from validation.studies.precision.protocol import PrecisionProtocol

FINE_SCALE = 12


def about_design(protocol: PrecisionProtocol, scans: pd.DataFrame) -> Iterator[Finding]:
    """What the layout of the scans can show, whatever their scores."""
    cases = {across: len(np.unique(pairs.case)) for across, pairs in pair_sets(protocol, scans).items()}
    for criterion in protocol.acceptance:
        measure = protocol.biomarkers[criterion.biomarker].measures[criterion.metric]
        if measure.form == "share" and measure.range == (0, 1) and not measure.of_scores:
            yield from beyond_reach(criterion, cases[criterion.across], protocol.intervals)
    if constant := [factor for factor in protocol.factors if not cases[factor]]:
        yield finding("factor-never-varied", factors=constant)
    per_case = scans["case_id"].value_counts().sort_index()
    if len(short := per_case.index[per_case < per_case.max()]):
        yield finding("scans-missing", count=len(short), scans=per_case.max(), cases=short)


def findings(
    protocol: PrecisionProtocol,
    scans: pd.DataFrame,
    rows: Sequence[RowOutcome],
    biomarkers: Mapping[str, Repeatability],
    criteria: Sequence[Judgement],
    tested: Tested,
) -> Iterator[Finding]:
    yield finding("precision-is-not-accuracy")
    for name, results in biomarkers.items():
        yield from protocol.biomarkers[name].findings(protocol.terms(name), results)
        yield from _of_biomarker(name, results, [each.metric for each in protocol.terms(name).criteria])
    yield from repeated_patients(scans.drop_duplicates(["case_id", "biomarker"]).assign(set="test"))
    if "slide_hash" in scans:
        scored = scans[(scans["call"] != Call.NO_RESULT) & (scans["slide_hash"] != "")].drop_duplicates(
            ["case_id", "slide"]
        )
        if len(copies := scored[scored["slide_hash"].duplicated(keep=False)]):
            yield finding("scans-are-copies", scans=copies["slide"])
    yield from about_design(protocol, scans.drop_duplicates(["case_id", "slide"]))
    yield from about_judging(criteria, protocol.stated_intervals)
    yield from protocol.device.findings(tested)
    for row in rows:
        if row.outcome not in ("repeat_scan", "further_tile"):
            yield finding("rows-left-out", outcome=row.outcome, rows=row.count)
    if protocol.factors:
        yield finding("levels-are-fixed", factors=protocol.factors)


def _of_biomarker(name: str, results: Repeatability, judged: Sequence[str]) -> Iterator[Finding]:
    scored = [case for case in results.cases if case.mean is not None]
    if scored and all(case.lowest == case.highest for case in scored):
        # Scores on a short scale may well repeat.
        fine = len({case.mean for case in scored}) >= FINE_SCALE
        yield finding("scores-copied" if fine else "scores-never-vary", biomarker=name)
    if missing := results.no_result_rate.numerator:
        yield finding("scans-without-result", biomarker=name, scans=missing)
        yield from about_missing(name, missing, sum(results.calls.values()), judged)
    if scored and (tangled := [factor for factor, sd in results.components.factors.items() if sd is None]):
        yield finding("factors-confounded", biomarker=name, factors=tangled)

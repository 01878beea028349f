"""What a comparison's data say about its evidence."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from validation.analysis.criteria import Judgement
from validation.analysis.findings import (
    about_exclusions,
    about_judging,
    about_missing,
    about_unknown_cases,
    calls_equal_reference,
    repeated_slides,
)
from validation.analysis.flow import Flow, RowOutcome
from validation.analysis.patients import repeated_patients
from validation.endpoints.comparison import CANDIDATE
from validation.findings import Finding, finding
from validation.protocol.criteria import Measure
from validation.record.devices import Tested
from validation.record.tables import Tables, rows_of
from validation.studies.comparison.protocol import ComparisonProtocol
from validation.studies.comparison.results import ComparedResults, Difference
from validation.studies.comparison.subgroups import about_subgroups

NOTABLE_LOSS = 0.05


def foreseen(
    protocol: ComparisonProtocol,
    cases: pd.DataFrame,
    rows: Sequence[RowOutcome],
    flows: Mapping[str, Flow],
    devices: Sequence[Tested],
) -> Iterator[Finding]:
    """What is known before any answer is."""
    yield from repeated_patients(cases)
    yield from about_unknown_cases(rows)
    yield from protocol.short_of_plan(flows)
    if protocol.different_slides:
        yield finding("different-slides", reason=protocol.different_slides)
    for name, biomarker in protocol.biomarkers.items():
        yield from biomarker.foresee(protocol.terms(name), flows[name])
    judged = {role for criterion in protocol.acceptance for role in protocol.rivals(criterion)}
    if unjudged := [role for role in protocol.baselines if role not in judged]:
        yield finding("baseline-not-judged", baselines=unjudged)
    for role, baseline in protocol.baselines.items():
        if borrowed := [name for name in protocol.stated_thresholds(role) if name not in baseline.thresholds]:
            yield finding("thresholds-borrowed", role=role, biomarkers=borrowed)
    for tested in devices:
        yield from protocol.devices[tested.role].findings(tested)


def findings(
    protocol: ComparisonProtocol,
    tables: Tables,
    answers: Mapping[str, Mapping[str, pd.DataFrame]],
    biomarkers: Mapping[str, ComparedResults],
    criteria: Sequence[Judgement],
    devices: Sequence[Tested],
) -> Iterator[Finding]:
    cases = tables["cases"]
    flows = {name: results.flow for name, results in biomarkers.items()}
    yield finding("comparison-is-relative")
    yield from foreseen(protocol, cases, rows_of(tables["rows"], RowOutcome), flows, devices)
    for name, results in biomarkers.items():
        yield from _of_biomarker(protocol, name, answers[name], results)
        yield from about_subgroups(protocol, name, results)
    yield from repeated_slides(cases[cases["set"] == "test"])
    yield from about_judging(criteria, protocol.stated_intervals)
    yield from about_exclusions(flows, besides=["unscored"])
    unscored = [
        {"biomarker": name, "cases": step.by_class.sizes}
        for name, flow in flows.items()
        for step in flow.excluded
        if step.exclusion == "unscored"
    ]
    if unscored:
        yield finding("scored-by-none", parts=unscored, reason=protocol.device.table.exclude_unscored)


def _of_biomarker(
    protocol: ComparisonProtocol, name: str, answers: Mapping[str, pd.DataFrame], results: ComparedResults
) -> Iterator[Finding]:
    biomarker = protocol.biomarkers[name]
    differences = {role: against.differences for role, against in results.baselines.items()}
    yield from biomarker.findings(protocol.terms(name), answers, results.devices, differences)
    judged = [criterion.metric for criterion in protocol.terms(name).criteria]
    for role, rows in answers.items():
        if missing := int((rows["call"] == "no_result").sum()):
            yield finding("no-results-compared", biomarker=name, role=role, missing=missing, cases=len(rows))
            yield from about_missing(name, missing, len(rows), judged, role)
        yield from calls_equal_reference(name, rows, role)
    for role, against in results.baselines.items():
        yield from _unjudged_losses(protocol, name, role, against.differences)
        column = "score" if protocol.device.has_scores and protocol.baselines[role].has_scores else "call"
        if answers[CANDIDATE][column].equals(answers[role][column]):
            yield finding("same-answers", biomarker=name, role=role, answers=f"{column}s")
            same_table = not protocol.device.reads_slides and protocol.device.table == protocol.baselines[role].table
            if same_table and answers[CANDIDATE]["call"].equals(answers[role]["call"]):
                yield finding("compared-with-itself", biomarker=name, role=role)
        if worse := [key for key, found in against.differences.items() if _worse(found, biomarker.measures.get(key))]:
            yield finding("significantly-worse", role=role, biomarker=name, metrics=worse)
        if wrong := sum(change.effect == "newly_wrong" for change in against.changes):
            yield finding("new-wrong-calls", role=role, biomarker=name, calls=wrong)


def _unjudged_losses(
    protocol: ComparisonProtocol, name: str, role: str, differences: Mapping[str, Difference]
) -> Iterator[Finding]:
    """A margin on one error rate is easily met by trading it for the other."""
    biomarker = protocol.biomarkers[name]
    judged = {each.metric for each in protocol.acceptance if each.biomarker == name and role in protocol.rivals(each)}
    for metric, watchers in biomarker.guarded.items():
        found = differences.get(metric)
        if not judged or found is None or not judged.isdisjoint(watchers):
            continue
        estimate, sign = found.difference, 1 if biomarker.measures[metric].better == "lower" else -1
        if estimate.value is None or estimate.lower is None or estimate.upper is None:
            continue
        least_loss = min(sign * estimate.lower, sign * estimate.upper)
        beyond_chance = found.adjusted_p_value is not None and found.adjusted_p_value < 0.01
        if least_loss > NOTABLE_LOSS or (beyond_chance and sign * estimate.value > NOTABLE_LOSS):
            values = {"now": found.first.value, "was": found.second.value}
            yield finding("unjudged-regression", biomarker=name, role=role, metrics=[metric], **values)


def _worse(found: Difference, measure: Measure | None) -> bool:
    if measure is None or found.adjusted_p_value is None or found.adjusted_p_value >= 0.05:
        return False
    return measure.better == ("lower" if (found.difference.value or 0) > 0 else "higher")

"""What a comparison's data say about its evidence."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from validation.analysis.criteria import Judgement
from validation.analysis.findings import about_exclusions, about_judging, repeated_slides
from validation.analysis.flow import Flow
from validation.endpoints.comparison import CANDIDATE
from validation.findings import Finding, finding
from validation.protocol.criteria import Measure
from validation.record.devices import Tested
from validation.studies.comparison.protocol import ComparisonProtocol
from validation.studies.comparison.results import ComparedResults, Difference


def foreseen(protocol: ComparisonProtocol, flows: Mapping[str, Flow], devices: Sequence[Tested]) -> Iterator[Finding]:
    """What is known before any answer is."""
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
    test: pd.DataFrame,
    answers: Mapping[str, Mapping[str, pd.DataFrame]],
    biomarkers: Mapping[str, ComparedResults],
    criteria: Sequence[Judgement],
    devices: Sequence[Tested],
) -> Iterator[Finding]:
    flows = {name: results.flow for name, results in biomarkers.items()}
    yield finding("comparison-is-relative")
    yield from foreseen(protocol, flows, devices)
    for name, results in biomarkers.items():
        yield from _of_biomarker(protocol, name, answers[name], results)
    yield from repeated_slides(test)
    yield from about_judging(criteria, protocol.intervals)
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
    for role, against in results.baselines.items():
        column = "score" if protocol.device.has_scores and protocol.baselines[role].has_scores else "call"
        if answers[CANDIDATE][column].equals(answers[role][column]):
            yield finding("same-answers", biomarker=name, role=role, answers=f"{column}s")
        if worse := [key for key, found in against.differences.items() if _worse(found, biomarker.measures.get(key))]:
            yield finding("significantly-worse", role=role, biomarker=name, metrics=worse)
        if wrong := sum(change.effect == "newly_wrong" for change in against.changes):
            yield finding("new-wrong-calls", role=role, biomarker=name, calls=wrong)


def _worse(found: Difference, measure: Measure | None) -> bool:
    if measure is None or found.adjusted_p_value is None or found.adjusted_p_value >= 0.05:
        return False
    return measure.better == ("lower" if (found.difference.value or 0) > 0 else "higher")

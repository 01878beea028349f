"""What a robustness study's design and data say about its evidence."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from validation.analysis.criteria import Judgement
from validation.analysis.findings import about_exclusions, about_judging, beyond_reach, repeated_slides, uncovered
from validation.analysis.flow import Flow
from validation.findings import Finding, finding
from validation.record.devices import Tested
from validation.studies.robustness.protocol import RobustnessProtocol
from validation.studies.robustness.results import Steadiness

WANTED = {"changed_calls": ["flip_rate", "opposite_call_rate", "new_error_rate"], "refusals": ["no_result_rate"]}


def foreseen(protocol: RobustnessProtocol, flows: Mapping[str, Flow], tested: Tested) -> Iterator[Finding]:
    """What is known before any slide is scored."""
    for criterion in protocol.acceptance:
        yield from beyond_reach(criterion, flows[criterion.biomarker].sets["test"].total, protocol.intervals)
    for name in protocol.biomarkers:
        yield from uncovered(name, (each.metric for each in protocol.acceptance if each.biomarker == name), WANTED)
    judged = {condition for criterion in protocol.acceptance for condition in protocol.conditions_of(criterion)}
    if unjudged := [str(condition) for condition in protocol.alterations.conditions if condition not in judged]:
        yield finding("levels-not-judged", conditions=unjudged)
    yield from protocol.device.findings(tested)


def findings(
    protocol: RobustnessProtocol,
    test: pd.DataFrame,
    biomarkers: Mapping[str, Steadiness],
    criteria: Sequence[Judgement],
    tested: Tested,
) -> Iterator[Finding]:
    flows = {name: results.flow for name, results in biomarkers.items()}
    yield finding("alterations-are-computed")
    yield finding("flips-depend-on-cases")
    for name, results in biomarkers.items():
        yield from _of_biomarker(name, results)
    yield from repeated_slides(test)
    yield from foreseen(protocol, flows, tested)
    yield from about_judging(criteria, protocol.intervals)
    yield from about_exclusions(flows)


def _of_biomarker(name: str, results: Steadiness) -> Iterator[Finding]:
    counts = results.counts
    missing = counts.no_result_positive + counts.no_result_negative
    if not counts.definite:
        yield finding("no-definite-unaltered", biomarker=name)
    if counts.total - missing in (counts.tp + counts.fp, counts.tn + counts.fn):
        yield finding("same-call-unaltered", biomarker=name)
    if missing:
        yield finding("no-result-unaltered", biomarker=name, missing=missing, cases=counts.total)
    if erring := [str(each.condition) for each in results.outcomes if each.metrics["opposite_call_rate"].numerator]:
        yield finding("opposite-calls", biomarker=name, conditions=erring)

"""The sentences of a robustness report that follow from its data."""

from collections.abc import Iterator, Mapping, Sequence

from validation.analysis.caveats import about_device, about_exclusions, about_judging
from validation.analysis.coverage import beyond_reach, uncovered
from validation.analysis.criteria import Judgement
from validation.analysis.flow import Flow
from validation.record.devices import Tested
from validation.studies.robustness.protocol import RobustnessProtocol
from validation.studies.robustness.results import BiomarkerResults
from validation.wording import counted, listed

Biomarkers = Mapping[str, BiomarkerResults]


def failures(biomarkers: Biomarkers) -> Iterator[str]:
    for name, results in biomarkers.items():
        if not results.counts.definite:
            yield f"No unaltered slide got a definite {name} call, so their steadiness shows nothing."


def caveats(
    protocol: RobustnessProtocol, biomarkers: Biomarkers, criteria: Sequence[Judgement], tested: Tested
) -> Iterator[str]:
    flows = {name: results.flow for name, results in biomarkers.items()}
    for name, results in biomarkers.items():
        counts = results.counts
        missing = counts.no_result_positive + counts.no_result_negative
        if counts.total - missing in (counts.tp + counts.fp, counts.tn + counts.fn):
            yield f"Every unaltered slide got the same {name} call, so a constant answer would be as steady."
        if missing:
            yield f"In no rate: {missing:,} of {counted(counts.total, 'case')} with no {name} result even unaltered."
    yield from out_of_reach(protocol, flows)
    yield from about_judging(criteria, protocol.intervals)
    yield from gaps(protocol)
    yield from about_device(tested, protocol.device)
    yield from about_exclusions(flows)


def out_of_reach(protocol: RobustnessProtocol, flows: Mapping[str, Flow]) -> Iterator[str]:
    for criterion in protocol.acceptance:
        yield from beyond_reach(criterion, flows[criterion.biomarker].sets["test"].total, protocol.intervals)


def gaps(protocol: RobustnessProtocol) -> Iterator[str]:
    wanted = {
        "changed calls": ["flip_rate", "opposite_call_rate", "new_error_rate"],
        "the no-result rate": ["no_result_rate"],
    }
    yield from uncovered(protocol.acceptance, protocol.biomarkers, wanted)
    judged = {condition for criterion in protocol.acceptance for condition in protocol.conditions_of(criterion)}
    if unjudged := [condition for condition in protocol.alterations.conditions if condition not in judged]:
        yield f"Studied, but held to no criterion: {listed(unjudged)}."


def limitations(biomarkers: Biomarkers) -> Iterator[str]:
    yield "The alterations are computed, one at a time and over whole slides. Real labs differ in more ways."
    yield "Flips depend on how many slides score near a threshold, so their rate holds for cases like these only."
    for name, results in biomarkers.items():
        erring = [outcome.condition for outcome in results.outcomes if outcome.metrics["opposite_call_rate"].numerator]
        if erring:
            yield f"Some definite {name} calls turned to their opposite with {listed(erring)}."

"""The sentences of a comparison that follow from its data."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from validation.analysis.caveats import about_device, about_exclusions, about_judging
from validation.analysis.coverage import OF_CALLS, missing_classes, uncovered
from validation.analysis.criteria import Judgement
from validation.analysis.flow import Flow
from validation.analysis.misreading import misread
from validation.analysis.performance import Sample
from validation.record.devices import Tested
from validation.stats.estimate import Intervals
from validation.stats.power import cases_for_perfect
from validation.studies.clinical.protocol import ERROR_RATES
from validation.studies.comparison.protocol import CANDIDATE, ComparisonProtocol
from validation.studies.comparison.results import BiomarkerResults, column_of
from validation.wording import counted, listed

Biomarkers = Mapping[str, BiomarkerResults]


def failures(protocol: ComparisonProtocol, biomarkers: Biomarkers) -> Iterator[str]:
    yield from missing_classes({name: results.flow for name, results in biomarkers.items()})
    for criterion in protocol.acceptance:
        devices = biomarkers[criterion.biomarker].devices
        silent = [role for role in (CANDIDATE, *protocol.rivals(criterion)) if not devices[role].counts.definite]
        if silent and criterion.metric != "auc":
            yield f"{criterion.id} shows nothing, because {listed(silent)} made no definite {criterion.biomarker} call."


def caveats(
    protocol: ComparisonProtocol,
    biomarkers: Biomarkers,
    criteria: Sequence[Judgement],
    devices: Sequence[Tested],
    samples: Mapping[tuple[str, str], Sample],
) -> Iterator[str]:
    flows = {name: results.flow for name, results in biomarkers.items()}
    yield from _about_scores(protocol, samples)
    yield from too_few_cases(protocol, flows)
    yield from about_judging(criteria, protocol.intervals)
    yield from _met_by_a_constant(protocol, biomarkers)
    yield from gaps(protocol)
    for tested in devices:
        yield from about_device(tested, protocol.devices[tested.role])
    yield from about_exclusions(flows, besides=["unscored"])
    unscored = [
        f"{name} {step.by_class.positive:,} positive and {step.by_class.negative:,} negative"
        for name, flow in flows.items()
        for step in flow.excluded
        if step.exclusion == "unscored"
    ]
    if unscored:
        reason = protocol.device.table.exclude_unscored
        yield f"Excluded, as no device scored them: {'; '.join(unscored)}. Reason: {reason}"


def misread_scores(protocol: ComparisonProtocol, test: pd.DataFrame) -> Iterator[str]:
    """A baseline that is read from the wrong column would let any candidate pass."""
    for name in protocol.biomarkers:
        cases = test[test["biomarker"] == name]
        for role in protocol.devices:
            yield from misread(f"The {role} model's {name}", "test", cases, column_of(role, "score"))


def gaps(protocol: ComparisonProtocol) -> Iterator[str]:
    limits = [criterion.as_limit for criterion in protocol.acceptance]
    yield from uncovered(limits, protocol.biomarkers, OF_CALLS)
    judged = {role for criterion in protocol.acceptance for role in protocol.rivals(criterion)}
    if unjudged := [role for role in protocol.baselines if role not in judged]:
        yield f"No criterion holds the candidate to {listed(unjudged)}."
    for role, baseline in protocol.baselines.items():
        if borrowed := [name for name in protocol.stated_thresholds(role) if name not in baseline.thresholds]:
            yield f"The baseline {role} states no thresholds for {listed(borrowed)}, and was given the candidate's."


def too_few_cases(protocol: ComparisonProtocol, flows: Mapping[str, Flow]) -> Iterator[str]:
    """Criteria that a copy of the baseline would fail."""
    exact = Intervals(confidence=protocol.intervals.confidence)
    for criterion in protocol.acceptance:
        test = flows[criterion.biomarker].sets["test"]
        positives, negatives = (test.positive, "positives"), (test.negative, "negatives")
        have, of = {
            "auc": min(positives, negatives),
            "sensitivity": positives,
            "false_negative_rate": positives,
            "specificity": negatives,
            "false_positive_rate": negatives,
        }.get(criterion.metric, (test.total, "cases"))
        needed = cases_for_perfect(criterion.margin, False, exact)
        if needed and have < needed and criterion.judge == "bound":
            yield (
                f"A copy of the baseline would fail {criterion.id}: its margin takes at least {needed:,} {of}, "
                f"and there are {have:,}."
            )


def _about_scores(protocol: ComparisonProtocol, samples: Mapping[tuple[str, str], Sample]) -> Iterator[str]:
    for name in protocol.biomarkers:
        new = samples[name, CANDIDATE].scores
        for role in protocol.baselines:
            old = samples[name, role].scores
            if np.array_equal(new, old, equal_nan=True):
                yield f"The candidate and {role} have the very same {name} scores. Check that they are two models."
            lost, gained = int(np.sum(np.isnan(new) > np.isnan(old))), int(np.sum(np.isnan(new) < np.isnan(old)))
            if lost or gained:
                yield (
                    f"{name} AUC is compared without {counted(lost, 'case')} that only {role} scored "
                    f"and {gained:,} that only the candidate scored."
                )


def _met_by_a_constant(protocol: ComparisonProtocol, biomarkers: Biomarkers) -> Iterator[str]:
    for criterion in protocol.acceptance:
        results = biomarkers[criterion.biomarker]
        test = results.flow.sets["test"]
        share = test.positive / max(test.total, 1)
        constant = {"auc": 0.5, "accuracy": max(share, 1 - share), "ppv": share, "npv": 1 - share}.get(criterion.metric)
        rivals = [results.devices[role].metrics[criterion.metric].value for role in protocol.rivals(criterion)]
        if constant is not None and all(value is not None and constant >= value - criterion.margin for value in rivals):
            yield f"A constant answer ({criterion.metric} {constant:.2f}) would be within the margin of {criterion.id}."


def limitations(protocol: ComparisonProtocol, biomarkers: Biomarkers) -> Iterator[str]:
    yield "Being no worse than a baseline does not show that either is good enough. That takes a clinical study."
    if tables := [role for role, device in protocol.devices.items() if device.scores]:
        yield f"The scores of {listed(tables)} came from tables. That the named models produced them was not observed."
    for name, results in biomarkers.items():
        for role, against in results.baselines.items():
            worse = [
                metric
                for metric, found in against.differences.items()
                if found.adjusted_p_value is not None
                and found.adjusted_p_value < 0.05
                and ((found.difference.value or 0) > 0) == (metric in ERROR_RATES)
            ]
            if worse:
                yield f"Margins aside, the candidate is significantly worse than {role} on {name} {listed(worse)}."
            if wrong := sum(change.effect == "newly wrong" for change in against.changes):
                yield f"The candidate makes {counted(wrong, f'wrong {name} call')} that {role} did not."

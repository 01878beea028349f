"""What the sizes of the sets allow, whatever the device does."""

from collections.abc import Iterator, Mapping

import numpy as np

from validation.analysis.coverage import beyond_reach, missing_classes
from validation.analysis.criteria import judge
from validation.analysis.flow import ByClass, Flow
from validation.analysis.performance import Sample
from validation.stats.metrics import Counts, Metric, fraction
from validation.stats.power import perfect_auc_bound, prevalence_sample_size
from validation.studies.clinical.protocol import ClinicalProtocol, SampleSize
from validation.studies.clinical.results import SizeCheck
from validation.wording import counted, listed

_COUNTED = {
    **dict.fromkeys(["ppv", "sensitivity", "false_negative_rate"], "positive"),
    **dict.fromkeys(["npv", "specificity", "false_positive_rate"], "negative"),
}


def check_sizes(flow: Flow, wanted: SampleSize | None) -> Iterator[SizeCheck]:
    if not wanted:
        return
    for of, cases in {"cohort": flow.cohort, "test set": flow.sets["test"]}.items():
        needed = prevalence_sample_size(cases.positive, cases.negative, wanted.margin, wanted.confidence)
        yield SizeCheck(of=of, cases=cases, needed=needed, passed=needed is not None and cases.total >= needed)


def size_failures(protocol: ClinicalProtocol, flows: Mapping[str, Flow]) -> Iterator[str]:
    yield from missing_classes(flows)
    for name, flow in flows.items():
        if protocol.thresholds.method != "fixed" and "threshold" not in flow.sets:
            yield f"The {name} threshold set is empty, so there is nothing to fit thresholds on."
        for check in check_sizes(flow, protocol.sample_size):
            if check.needed and not check.passed:
                has = counted(check.cases.total, "case")
                yield f"The {name} {check.of} has {has}, and the sample-size check needs {check.needed:,}."


def out_of_reach(protocol: ClinicalProtocol, flows: Mapping[str, Flow]) -> Iterator[str]:
    """The criteria that even a perfect device could not meet."""
    for criterion in protocol.acceptance:
        test, intervals = flows[criterion.biomarker].sets["test"], protocol.intervals
        if criterion.metric != "auc":
            cases, noun = _denominator(criterion.metric, test, protocol.biomarkers[criterion.biomarker].negative_only)
            yield from beyond_reach(criterion, cases, intervals, noun)
        elif criterion.judge == "bound" and (
            perfect_auc_bound(test.positive, test.negative, intervals.confidence) < criterion.limit
        ):
            classes = f"{counted(test.positive, 'positive')} and {counted(test.negative, 'negative')}"
            yield f"No device could meet {criterion.id} with {classes}."


def _denominator(metric: Metric, test: ByClass, negative_only: bool) -> tuple[int, str]:
    """How many cases a device without errors would be judged on, and what they are."""
    # A negative-only device that never errs declines every positive; only its TRR gains from calling them.
    declined = test.positive if negative_only else 0
    perfect = Counts(tp=test.positive - declined, fp=0, fn=0, tn=test.negative, indeterminate_positive=declined)
    noun = _COUNTED.get(metric, "negative" if negative_only and metric == "accuracy" else "case")
    return fraction(perfect, metric)[1], noun


def met_by_a_constant(protocol: ClinicalProtocol, flows: Mapping[str, Flow]) -> Iterator[str]:
    for name, biomarker in protocol.biomarkers.items():
        test = flows[name].sets["test"]
        positive = np.arange(test.total) < test.positive
        waiting = [criterion for criterion in protocol.acceptance if criterion.biomarker == name]
        answers = sorted(["positive", "negative"], key=lambda label: -getattr(test, label))
        for answer in ["negative", "indeterminate"] if biomarker.negative_only else answers:
            constant = Sample(positive, np.zeros(test.total), np.full(test.total, answer))
            metrics = constant.performance(protocol.intervals, biomarker.negative_only).metrics
            if met := [criterion for criterion in waiting if judge(criterion, metrics[criterion.metric]).passed]:
                ids = listed(criterion.id for criterion in met)
                yield f"A constant answer meets {ids}: calling every case {name} {answer}."
                done = {criterion.id for criterion in met}
                waiting = [criterion for criterion in waiting if criterion.id not in done]

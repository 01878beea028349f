"""What a binary biomarker's results say about a clinical study's evidence."""

from collections.abc import Iterable, Iterator

from validation.endpoints.binary.results import BinaryResults
from validation.findings import Finding, finding
from validation.protocol.criteria import MetricChoice
from validation.stats.metrics import Counts

FEW_CALLS = 30


def no_calls(name: str, counts: Counts, criteria: Iterable[MetricChoice]) -> Iterator[Finding]:
    """A device that calls nobody makes no error, and must not pass on that."""
    if not counts.definite and any(each.biomarker == name and each.metric != "auc" for each in criteria):
        yield finding("no-definite-call", biomarker=name)


def limitations(name: str, results: BinaryResults) -> Iterator[Finding]:
    counts, metrics = results.counts, results.metrics
    if 0 < counts.definite < FEW_CALLS:
        yield finding("few-definite-calls", biomarker=name, calls=counts.definite)
    baseline, accuracy = results.context["majority_baseline"].value, metrics["accuracy"].lower
    if baseline and accuracy is not None and accuracy <= baseline:
        yield finding("no-better-than-majority", biomarker=name, baseline=baseline)
    for wrong, of, label in ((counts.fn, counts.positives, "positive"), (counts.fp, counts.negatives, "negative")):
        if wrong > of / 4:
            yield finding("class-often-wrong", biomarker=name, label=label, wrong=wrong, cases=of, share=wrong / of)
    within, pooled = results.auc_within_sites and results.auc_within_sites.value, metrics["auc"].value
    if within and pooled and within < pooled - 0.03:
        yield finding("learnt-the-lab", biomarker=name, within=within, pooled=pooled)
    if results.shift and results.shift.p_value is not None and results.shift.p_value < 0.05:
        yield finding("scores-shifted", biomarker=name, p=results.shift.p_value)
    groups = [(f"{factor} {group.name}", group) for factor, groups in results.subgroups.items() for group in groups]
    if differing := [label for label, group in groups if min(group.p_values.values(), default=1) < 0.05]:
        yield finding("subgroups-differ", biomarker=name, groups=differing)

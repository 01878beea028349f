"""What a protocol's criteria leave out, and what they ask in vain of its cases."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from validation.analysis.flow import Flow
from validation.protocol.criteria import Limit
from validation.stats.estimate import Intervals
from validation.stats.metrics import Counts
from validation.stats.power import cases_for_perfect
from validation.studies.clinical.protocol import ERROR_RATES
from validation.wording import counted, listed

OF_CALLS = {"TRR": ("trr",), "a per-class error rate": ERROR_RATES}
"""What a study of calls against a reference should hold to a criterion."""


def uncovered(
    criteria: Sequence[Limit], biomarkers: Collection[str], wanted: Mapping[str, Collection[str]]
) -> Iterator[str]:
    """`wanted` names each thing that should have a criterion, with the metrics that would do."""
    for what, metrics in wanted.items():
        covered = {criterion.biomarker for criterion in criteria if criterion.metric in metrics}
        if names := [name for name in biomarkers if name not in covered]:
            yield f"No criterion on {what} for {listed(names)}."


def beyond_reach(criterion: Limit, cases: int, intervals: Intervals, noun: str = "case") -> Iterator[str]:
    """Says so if even a perfect device could not meet a criterion on a proportion of so many cases."""
    needed = cases_for_perfect(criterion.limit, criterion.at_least is not None, intervals)
    if criterion.judge == "bound" and (needed is None or cases < needed):
        takes = f"it takes {needed:,}" if needed else "no number would be enough"
        yield f"No device could meet {criterion.id} with {counted(cases, noun)}: {takes}."


def missing_classes(flows: Mapping[str, Flow]) -> Iterator[str]:
    """On one class alone a constant answer is perfect, so this fails a study against reference labels."""
    for name, flow in flows.items():
        for label, cases in flow.sets["test"]:
            if not cases:
                yield f"The {name} test set has no reference {label}s."


def no_calls(name: str, counts: Counts, criteria: Sequence[Limit]) -> Iterator[str]:
    """A device that calls nobody makes no error, and must not pass on that."""
    if not counts.definite and any(each.biomarker == name and each.metric != "auc" for each in criteria):
        yield f"No {name} test case got a definite call, so the criteria on calls show nothing."

"""What weakens or overturns a verdict in any kind of study."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import pandas as pd

from validation.analysis.criteria import Judgement
from validation.analysis.flow import Flow
from validation.findings import Finding, finding
from validation.protocol.criteria import Limit
from validation.record.devices import Tested
from validation.stats.estimate import Intervals
from validation.stats.power import cases_for_perfect


def about_judging(criteria: Sequence[Judgement], intervals: Intervals) -> Iterator[Finding]:
    if on_estimate := [line.id for line in criteria if line.basis == "estimate"]:
        yield finding("judged-on-estimate", criteria=on_estimate)
    if intervals.confidence < 0.95:
        yield finding("low-confidence", confidence=intervals.confidence)
    if intervals.method == "wilson":
        yield finding("wilson-intervals")


def about_independence(tested: Tested, accept_shared_sites: str | None = None) -> Iterator[Finding]:
    if tested.unverified:
        yield finding("independence-unverified", role=tested.role, cause=tested.unverified)
    if tested.shared_sites and accept_shared_sites:
        yield finding("shared-sites-accepted", role=tested.role, sites=tested.shared_sites, reason=accept_shared_sites)


def about_exclusions(flows: Mapping[str, Flow], besides: Sequence[str] = ()) -> Iterator[Finding]:
    """One finding for the rules, and one for each other reason but those that the study explains itself."""
    first = next(iter(flows.values()))
    if by_rule := first.read - first.included:
        yield finding("excluded-by-rule", excluded=by_rule, cases=first.read)
    counts: dict[str, list[dict[str, object]]] = {}
    for name, flow in flows.items():
        for step in flow.excluded:
            if step.exclusion not in ("rule", *besides):
                counts.setdefault(step.exclusion, []).append({"biomarker": name, "cases": step.cases})
    for exclusion, by_biomarker in counts.items():
        yield finding("excluded", exclusion=exclusion, counts=by_biomarker)


def repeated_slides(test: pd.DataFrame) -> Iterator[Finding]:
    """Copies of one slide would count as independent evidence, so they fail a study."""
    if "slide_hash" in test:
        scored = test[test["call"] != "no_result"].drop_duplicates(["case_id", "slide_hash"])
        if len(copies := scored["case_id"][scored["slide_hash"].duplicated(keep=False)]):
            yield finding("identical-slides", cases=copies)


def uncovered(name: str, judged: Iterable[str], wanted: Mapping[str, Collection[str]]) -> Iterator[Finding]:
    """`wanted` has the key of each thing that should have a criterion, with the metrics that would do."""
    metrics = set(judged)
    for what, enough in wanted.items():
        if metrics.isdisjoint(enough):
            yield finding("no-criterion", biomarker=name, on=what)


def beyond_reach(criterion: Limit, cases: int, intervals: Intervals, of: str = "cases") -> Iterator[Finding]:
    """Says so if even a perfect device could not meet a criterion on a proportion of so many cases."""
    if criterion.judge == "bound":
        needed = cases_for_perfect(criterion.limit, criterion.at_least is not None, intervals)
        if needed is None:
            yield finding("limit-unreachable", criterion=criterion.id)
        elif cases < needed:
            yield finding("too-few-for-limit", criterion=criterion.id, cases=cases, of=of, needed=needed)

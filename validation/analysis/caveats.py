"""What weakens or overturns a verdict in any kind of study."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from validation.analysis.criteria import Judgement
from validation.analysis.flow import Flow
from validation.protocol.device import Device
from validation.record.devices import Tested
from validation.stats.estimate import Intervals
from validation.wording import counted, listed, percent


def about_judging(criteria: Sequence[Judgement], intervals: Intervals) -> Iterator[str]:
    if on_estimate := [line.id for line in criteria if line.basis == "estimate"]:
        yield f"Judged on the estimate, without allowance for chance: {listed(on_estimate, 20)}."
    if intervals.confidence < 0.95:
        yield f"Intervals are at {percent(intervals.confidence)} confidence, less than the usual 95%."
    if intervals.method == "wilson":
        yield "Wilson intervals can pass a device at the limit more often than their confidence level suggests."


def about_device(tested: Tested, device: Device) -> Iterator[str]:
    of = "" if tested.role == "device" else f" of {tested.role}"
    if tested.unverified:
        yield f"Independence{of} from training data is unverified: {tested.unverified}."
    if tested.shared_sites:
        yield f"Test and training data{of} share sites ({tested.shared_sites}). Reason: {device.accept_shared_sites}"
    if device.scores and device.scores.pool:
        yield f"Each case's score{of} pools its slides by their {device.scores.pool}, where a lab may have only one."
    if device.precision == "fast":
        yield f"Slides{of} were scored in reduced precision where the bundle allows it."


def about_exclusions(flows: Mapping[str, Flow], besides: Sequence[str] = ()) -> Iterator[str]:
    """One sentence for the rules, and one for each other reason but those that the study explains itself."""
    first = next(iter(flows.values()))
    if by_rule := first.read - first.included:
        yield f"The protocol's rules exclude {by_rule:,} of {counted(first.read, 'case')}."
    by_reason: dict[str, list[str]] = {}
    for name, flow in flows.items():
        for step in flow.excluded:
            if step.exclusion not in ("rule", *besides):
                by_reason.setdefault(step.reason, []).append(f"{step.cases:,} for {name}")
    for reason, counts in by_reason.items():
        yield f"Excluded ({reason}): {listed(counts)}."


def repeated_slides(test: pd.DataFrame) -> Iterator[str]:
    """Copies of one slide would count as independent evidence, so they fail a study."""
    if "slide_hash" in test:
        scored = test[test["call"] != "no_result"].drop_duplicates(["case_id", "slide_hash"])
        if len(copies := scored["case_id"][scored["slide_hash"].duplicated(keep=False)]):
            yield f"Different test cases have byte-identical slides: {listed(copies)}."

"""Whether a device's answers carry any information. Lenient criteria would pass one whose answers do not."""

from collections.abc import Collection, Iterator

from device.decision import Thresholds
from validation.endpoints.binary.performance import Performance
from validation.endpoints.probabilities import OF_PROBABILITIES
from validation.findings import Finding, finding
from validation.stats.differences import more_often
from validation.stats.metrics import Counts

CHANCE = 0.05
"""How often calls that are drawn by lot may seem better than chance."""
RARELY = 0.05
_EMPTY_WITHOUT = {
    "negative": {"false_negative_rate", "sensitivity"},
    "positive": {"false_positive_rate", "specificity"},
}
"""The metrics that are perfect for a device which never makes that call."""


def about_usefulness(
    name: str,
    found: Performance,
    judged: Collection[str],
    negative_only: bool,
    stated: Thresholds | None = None,
    role: str = "device",
) -> Iterator[Finding]:
    """`judged` are the metrics that have a criterion, and `stated` the thresholds that the protocol itself gives."""
    counts, about = found.counts, {"biomarker": name, "role": role}
    if not (counts.positives and counts.negatives):
        return
    if set(judged) <= {"auc", *OF_PROBABILITIES}:
        area = found.metrics["auc"]
        if judged and area.value is not None and (area.lower or 0) <= 0.5:
            yield finding("auc-no-better-than-chance", **about, auc=area.value)
    elif counts.definite:
        calls = [call for call in ("positive", "negative") if not _given_up(call, judged, negative_only, stated)]
        one_sided = [each for call in calls for each in _never_right(call, counts, about)]
        yield from one_sided
        if not one_sided and min((_p_value(call, counts) for call in calls), default=0) * len(calls) > CHANCE:
            yield finding("calls-no-better-than-chance", **about)


def _given_up(call: str, judged: Collection[str], negative_only: bool, stated: Thresholds | None) -> bool:
    """The protocol does not want this call, and claims nothing from its absence."""
    if call == "positive" and negative_only:
        return True
    return stated is not None and getattr(stated, call) is None and _EMPTY_WITHOUT[call].isdisjoint(judged)


def _never_right(call: str, counts: Counts, about: dict[str, str]) -> Iterator[Finding]:
    right, mistaken, missed, cases = (
        (counts.tp, counts.fp, counts.fn, counts.positives)
        if call == "positive"
        else (counts.tn, counts.fn, counts.fp, counts.negatives)
    )
    if right + mistaken == 0:
        yield finding("call-never-made", **about, call=call, cases=cases)
    elif right < RARELY * cases and missed > right:
        yield finding("class-hardly-found", **about, call=call, right=right, wrong=missed, cases=cases)


def _p_value(call: str, counts: Counts) -> float:
    if call == "positive":
        return more_often(counts.tp, counts.positives, counts.fp, counts.negatives)
    return more_often(counts.tn, counts.negatives, counts.fn, counts.positives)

"""Whether an estimate meets a criterion. Nothing passes by default."""

from collections.abc import Mapping
from typing import Literal

from device.schema import Frozen
from validation.cohort.cells import is_missing
from validation.protocol.criteria import Limit
from validation.stats.estimate import Estimate
from validation.wording import listed

Basis = Literal["lower bound", "upper bound", "estimate"]


class Judgement(Frozen):
    """A line of page one."""

    id: str
    passed: bool
    biomarker: str
    metric: str
    subject: str | None = None
    """What else the line is about, such as a baseline or a group."""
    basis: Basis
    side: Literal["at least", "at most"]
    limit: float
    observed: float | None
    """The number that was held to the limit."""
    estimate: Estimate
    reason: str | None = None
    """Why it failed, where the numbers do not show it."""
    rationale: str | None = None
    parts: list["Judgement"] = []
    """The groups that had to meet it too."""


def judge(criterion: Limit, estimate: Estimate, subject: str | None = None) -> Judgement:
    at_least = criterion.at_least is not None
    basis: Basis = "estimate" if criterion.judge == "estimate" else "lower bound" if at_least else "upper bound"
    observed = {"estimate": estimate.value, "lower bound": estimate.lower, "upper bound": estimate.upper}[basis]
    return Judgement(
        id=criterion.id,
        passed=observed is not None and (observed >= criterion.limit if at_least else observed <= criterion.limit),
        biomarker=criterion.biomarker,
        metric=criterion.metric,
        subject=subject,
        basis=basis,
        side="at least" if at_least else "at most",
        limit=criterion.limit,
        observed=observed,
        estimate=estimate,
        reason=f"undefined: {estimate.reason}" if observed is None else None,
        rationale=criterion.rationale,
    )


def judge_throughout(criterion: Limit, overall: Estimate, factors: Mapping[str, Mapping[str, Estimate]]) -> Judgement:
    """The criterion must hold overall and in each group, and must reach a known group of every factor."""
    whole = judge(criterion, overall)
    parts = [
        judge(criterion, estimate, f"{factor} {group}")
        for factor, groups in factors.items()
        for group, estimate in groups.items()
    ]
    reasons = [
        f"no {'known ' if groups else ''}group of {factor} is large enough to judge"
        for factor, groups in factors.items()
        if all(map(is_missing, groups))
    ]
    if unmet := [part.subject for part in parts if not part.passed]:
        reasons.append(f"not met in {listed(unmet, 4)}")
    reason = "; ".join(filter(None, [whole.reason, *reasons])) or None
    return whole.model_copy(update={"passed": whole.passed and not reasons, "reason": reason, "parts": parts})

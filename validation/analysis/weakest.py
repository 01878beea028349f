"""One line of page one for a criterion that must hold several times over."""

import math
from collections.abc import Mapping

from validation.analysis.criteria import Judgement, judge
from validation.protocol.criteria import Limit
from validation.stats.estimate import Estimate


def judge_weakest(criterion: Limit, estimates: Mapping[str, Estimate]) -> Judgement:
    """The line of the subject that does worst, which passes only if all do."""

    def room(line: Judgement) -> float:
        if line.observed is None:
            return -math.inf
        return line.observed if line.side == "at least" else -line.observed

    among = f" (the worst of {len(estimates)})" if len(estimates) > 1 else ""
    return min((judge(criterion, estimate, subject + among) for subject, estimate in estimates.items()), key=room)

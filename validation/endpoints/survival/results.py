"""Everything that a report shows about a survival biomarker."""

from device.schema import Frozen
from validation.analysis.flow import ByClass
from validation.endpoints.clinical import Accounting
from validation.endpoints.probabilities import Reliability
from validation.stats.estimate import Estimate


class RiskCurve(Frozen):
    """Some cases over time, up to the horizon."""

    cases: int
    events: int
    competing: int
    risk: Estimate | None
    """At the horizon, if there is one."""
    curve: list[tuple[float, float]]
    """Time and cumulative risk, at each step."""
    at_risk: list[int]
    """At each of the `times` of the whole."""


class Prognosis(Frozen):
    metrics: dict[str, Estimate]
    """By a criterion's key, such as `c_index` or `risk:category=low`."""
    times: list[float]
    overall: RiskCurve
    """Of the cases with a result."""
    categories: dict[str, RiskCurve]
    probabilities: Reliability | None


class SomeCases(Frozen):
    cases: int
    events: int
    metrics: dict[str, Estimate]


class PrognosisInGroup(SomeCases):
    name: str
    too_small: bool
    p_value: float | None = None
    """Whether its C index differs from that of the factor's other groups, after Holm's correction."""


class WithUnscored(Frozen):
    added: ByClass
    trr: Estimate


class SurvivalResults(Accounting, Prognosis):
    median_follow_up: float | None
    reaching_horizon: int | None
    """Test cases that are known to be free of any event at the horizon."""
    not_adjustable: int
    """Cases with a result that lack a value to adjust for."""
    with_unscored: WithUnscored | None
    subgroups: dict[str, list[PrognosisInGroup]]

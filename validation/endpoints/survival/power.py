"""The power of each criterion, for the performance that the protocol expects."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from validation.analysis.power import TARGET_POWER
from validation.endpoints.clinical import Outlook
from validation.endpoints.probabilities import ExpectedOfProbabilities, approximate_outlook, foresee_probabilities
from validation.endpoints.survival.biomarker import RATIOS, SurvivalBiomarker
from validation.protocol.criteria import MetricLimit
from validation.protocol.fields import Name
from validation.stats.estimate import Intervals
from validation.stats.follow_up import FollowUp
from validation.stats.power import cases_needed, power
from validation.stats.prognostic_power import foresee_c_index, foresee_hazard_ratio, foresee_risk

Inner = Annotated[float, Field(gt=0, lt=1)]


class ExpectedPrognosis(ExpectedOfProbabilities):
    """The performance to plan for. Only the metrics that have a criterion are needed."""

    trr: float = Field(1, gt=0, le=1)
    """The share of cases with a result."""
    c_index: float | None = Field(None, gt=0.5, lt=1)
    """Harrell's."""
    risk: dict[Name, Inner] = {}
    """By category."""
    hazard_ratio: dict[Name, PositiveFloat] = {}
    """By category."""
    adjusted_hazard_ratio: dict[Name, PositiveFloat] = {}
    """By category."""
    shares: dict[Name, Inner] = {}
    """Each category's share of the cases. Those that are not given share the rest equally."""

    @property
    def categories(self) -> list[str]:
        return [*self.risk, *self.hazard_ratio, *self.adjusted_hazard_ratio, *self.shares]


def outlook(
    biomarker: SurvivalBiomarker,
    criterion: MetricLimit,
    expected: ExpectedPrognosis,
    test: FollowUp,
    intervals: Intervals,
) -> Outlook | None:
    metric, cases = criterion.metric, len(test.times)
    stated = getattr(expected, metric)
    value = stated.get(criterion.category) if criterion.category else stated
    if value is None or not cases:
        return None
    if metric == "trr":
        terms, on_estimate = (value, criterion.limit, True, intervals), criterion.judge == "estimate"
        return Outlook(value, power(cases, *terms, on_estimate), cases_needed(*terms, TARGET_POWER, on_estimate))
    rest = (1 - sum(expected.shares.values())) / max(len(biomarker.categories) - len(expected.shares), 1)
    shares = {name: expected.shares.get(name, rest) for name in biomarker.categories}
    if metric == "c_index":
        foreseen = foresee_c_index(test, value)
    elif metric in RATIOS and criterion.category:
        foreseen = foresee_hazard_ratio(test, value, (shares[biomarker.every_call[0]], shares[criterion.category]))
    elif criterion.category and biomarker.horizon:
        foreseen = foresee_risk(test, biomarker.horizon, value, shares[criterion.category])
    else:
        foreseen = foresee_probabilities(metric, value, test, biomarker.horizon)
    return approximate_outlook(foreseen, criterion, cases, intervals, expected.trr)

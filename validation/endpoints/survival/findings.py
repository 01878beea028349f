"""What follow-up, and a device's answers on it, say about a study's evidence."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from validation.analysis.criteria import judge
from validation.analysis.findings import beyond_reach, uncovered
from validation.analysis.flow import Flow
from validation.endpoints.clinical import ClinicalTerms
from validation.endpoints.probabilities import WANTED_OF_PROBABILITIES
from validation.endpoints.survival.biomarker import RATIOS, SurvivalBiomarker
from validation.endpoints.survival.prognoses import Prognoses, follow_up_of
from validation.endpoints.survival.results import Prognosis
from validation.findings import Finding, finding
from validation.protocol.criteria import MetricChoice, MetricLimit
from validation.stats.auc import share_seen
from validation.stats.estimate import Estimate
from validation.stats.follow_up import share_followed

FEWEST_EVENTS = 10
EVENTS_PER_TERM = 5


def about_events(name: str, flow: Flow) -> Iterator[Finding]:
    if (events := flow.sets["test"]["event"]) < FEWEST_EVENTS:
        yield finding("too-few-events", biomarker=name, events=events, needed=FEWEST_EVENTS)
    for step in flow.excluded:
        if step.exclusion == "no_reference":
            lost, kept = step.by_class, flow.cohort
            for stratum in ("event", "no event"):
                share = lost[stratum] / max(lost[stratum] + kept[stratum], 1)
                elsewhere = (lost.total - lost[stratum]) / max(
                    lost.total + kept.total - lost[stratum] - kept[stratum], 1
                )
                if lost[stratum] >= 5 and share > 0.2 + elsewhere:
                    had = "the event" if stratum == "event" else stratum
                    yield finding("times-missing-by-outcome", biomarker=name, cases=lost[stratum], share=share, had=had)


def about_horizon(name: str, biomarker: SurvivalBiomarker, cases: pd.DataFrame) -> Iterator[Finding]:
    """Few may get there because most had their event, and then the risk is well known."""
    follow_up, horizon = follow_up_of(cases), biomarker.horizon
    if horizon and share_followed(follow_up, horizon) < 0.5:
        reaching, needed = follow_up.reaching(horizon), int(np.clip(len(cases) // 20, 10, 50))
        if reaching < needed:
            figures = {"horizon": horizon, "unit": biomarker.unit, "reaching": reaching, "needed": needed}
            yield finding("horizon-out-of-reach", biomarker=name, cases=len(cases), **figures)


def unjudged(biomarker: SurvivalBiomarker, name: str, criteria: Sequence[MetricChoice]) -> Iterator[Finding]:
    wanted = {"trr": ["trr"], "ranking": ["c_index", *RATIOS]}
    of_probabilities = WANTED_OF_PROBABILITIES if biomarker.probabilities else {}
    return uncovered(name, (criterion.metric for criterion in criteria), {**wanted, **of_probabilities})


def out_of_reach(terms: ClinicalTerms, flow: Flow) -> Iterator[Finding]:
    """The criteria that even a perfect device could not meet."""
    test = flow.sets["test"]
    for criterion in terms.criteria:
        if criterion.metric == "trr" or (criterion.metric == "risk" and not criterion.between):
            yield from beyond_reach(criterion, test.total, terms.intervals)
        elif criterion.metric == "c_index" and criterion.judge == "bound":
            events = test["event"]
            if events < 2 or share_seen(events, terms.intervals.confidence) < criterion.limit:
                yield finding("too-few-events-for-limit", criterion=criterion.id, events=events)


def met_by_a_constant(biomarker: SurvivalBiomarker, terms: ClinicalTerms, test: pd.DataFrame) -> list[MetricLimit]:
    """A ratio or a slope has no value for a constant, but one that may be 1, or 0, is met by a coin."""

    def is_met(criterion: MetricLimit) -> bool:
        by_chance = {**dict.fromkeys(RATIOS, 1.0), "c_index": 0.5, "calibration_slope": 0.0}.get(criterion.metric)
        if by_chance is None:
            constant = Prognoses.constant(biomarker, test, criterion.category)
            return judge(criterion, constant.estimate(criterion.key, terms.intervals)).passed
        lowest, highest = criterion.limits
        return (lowest is None or lowest < by_chance) and (highest is None or by_chance < highest)

    return [criterion for criterion in terms.criteria if criterion.metric != "trr" and is_met(criterion)]


def misread(name: str, set_name: str, ranking: Estimate, role: str = "device") -> Iterator[Finding]:
    if ranking.upper is not None and ranking.upper < 0.5:
        yield finding("risks-reversed", biomarker=name, set=set_name, role=role, c_index=ranking.value)


def equal_to_outcome(name: str, set_name: str, sample: Prognoses, cases: pd.DataFrame, role: str) -> Iterator[Finding]:
    events = follow_up_of(cases).events
    if 0 < events.sum() < len(events) and any(
        np.array_equal(sample.scores, each) for each in (events, sample.follow_up.events)
    ):
        yield finding("risks-equal-outcome", biomarker=name, set=set_name, role=role)


def is_prognostic(ranking: Estimate, found: Prognosis) -> bool:
    ratios = [estimate for key, estimate in found.metrics.items() if key.startswith(RATIOS)]
    return (ranking.lower or 0) > 0.5 or any((ratio.lower or 0) > 1 for ratio in ratios)


def about_categories(name: str, found: Prognosis, role: str = "device") -> Iterator[Finding]:
    if empty := [category for category, curve in found.categories.items() if not curve.cases]:
        yield finding("category-never-given", biomarker=name, categories=empty, role=role)
    risks = [(category, curve.risk) for category, curve in found.categories.items() if curve.risk]
    for (lower, before), (higher, after) in pairwise(risks):
        if before.value is not None and after.value is not None and after.value < before.value:
            figures = {"lower": lower, "higher": higher, "before": before.value, "after": after.value}
            yield finding("categories-out-of-order", biomarker=name, role=role, **figures)


def about_adjusting(name: str, sample: Prognoses, criteria: Sequence[MetricChoice]) -> Iterator[Finding]:
    called = sample[sample.answered]
    if not sample.biomarker.adjust_for:
        return
    if missing := int(np.sum(~called.adjustable)):
        yield finding("adjusted-on-fewer-cases", biomarker=name, missing=missing, cases=len(called.answered))
    events, terms = called[called.adjustable].events, called.adjusting.shape[1] + len(sample.biomarker.categories) - 1
    if events < EVENTS_PER_TERM * terms and any(each.metric == "adjusted_hazard_ratio" for each in criteria):
        yield finding(
            "too-few-events-to-adjust", biomarker=name, events=events, terms=terms, needed=EVENTS_PER_TERM * terms
        )


def assumptions(biomarker: SurvivalBiomarker) -> Iterator[Finding]:
    yield finding("censoring-is-assumed-unrelated")
    if biomarker.categories:
        yield finding("hazard-ratio-is-an-average")

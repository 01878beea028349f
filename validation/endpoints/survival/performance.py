"""A device's metrics and curves, overall and by group."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import special

from validation.endpoints.clinical import ClinicalTerms
from validation.endpoints.survival.biomarker import SurvivalBiomarker
from validation.endpoints.survival.prognoses import Prognoses, key_of, keys_of
from validation.endpoints.survival.results import Prognosis, PrognosisInGroup, RiskCurve
from validation.stats.differences import holm
from validation.stats.estimate import Estimate, Floats, Intervals, normal_quantile
from validation.stats.follow_up import COMPETING, incidence_curve, numbers_at_risk, risk

MOST_TIMES = 7


def prognosis(sample: Prognoses, intervals: Intervals) -> Prognosis:
    biomarker = sample.biomarker
    times = _round_times(biomarker.horizon or sample.follow_up.times.max(initial=0) or 1, biomarker.unit == "months")
    reliability = sample.forecast.reliability(intervals.confidence) if biomarker.probabilities else None
    known = reliability.metrics if reliability else {}

    def curve(members: Prognoses) -> RiskCurve:
        follow_up = members.follow_up
        return RiskCurve(
            cases=len(follow_up.times),
            events=members.events,
            competing=int(np.sum(follow_up.endings == COMPETING)),
            risk=risk(follow_up, biomarker.horizon, intervals.confidence) if biomarker.horizon else None,
            curve=incidence_curve(follow_up),
            at_risk=numbers_at_risk(follow_up, times),
        )

    return Prognosis(
        metrics={key: known.get(key) or sample.estimate(key, intervals) for key in keys_of(biomarker)},
        times=times.tolist(),
        overall=curve(sample[sample.answered]),
        categories={str(name): curve(sample[sample.categories == n]) for n, name in enumerate(biomarker.categories)},
        probabilities=reliability,
    )


def _round_times(end: float, in_months: bool) -> Floats:
    """Even steps from 0, which meet the end itself if any round step does."""
    decade = 10.0 ** math.floor(math.log10(end / MOST_TIMES))
    steps = [6.0, 12, 24, 60] if in_months and 18 <= end <= 360 else [decade * each for each in (1, 2, 5, 10, 20)]
    steps = [step for step in steps if end / step < MOST_TIMES]
    step = next((step for step in steps[:2] if math.isclose(end / step, round(end / step))), steps[0])
    return np.array([min(number * step, end) for number in range(math.floor(end / step + 1e-9) + 1)], dtype=np.float64)


def by_group(
    biomarker: SurvivalBiomarker, terms: ClinicalTerms, members: Mapping[str, Mapping[str, pd.DataFrame]]
) -> dict[str, list[PrognosisInGroup]]:
    """Every test of a difference for one biomarker is corrected for all the others."""
    names = list(biomarker.categories)
    wanted = ["trr", "c_index", "observed_over_expected"]
    wanted += [key_of("risk", names[0]), key_of("hazard_ratio", names[-1])] if names else []
    keys = [key for key in keys_of(biomarker) if key in wanted]

    def measured(name: str, sample: Prognoses) -> PrognosisInGroup:
        cases, metrics = len(sample.answered), {key: sample.estimate(key, terms.intervals) for key in keys}
        too_small = cases < terms.smallest_subgroup
        return PrognosisInGroup(name=name, cases=cases, events=sample.events, metrics=metrics, too_small=too_small)

    groups = {
        factor: [measured(name, Prognoses.of(biomarker, rows)) for name, rows in found.items()]
        for factor, found in members.items()
    }
    raw = {
        (factor, name): p_value
        for factor, found in groups.items()
        for name, p_value in _against_the_rest(
            {group.name: group.metrics["c_index"] for group in found if not group.too_small}, terms.intervals
        )
    }
    adjusted = dict(zip(raw, holm(list(raw.values())), strict=True))
    return {
        factor: [group.model_copy(update={"p_value": adjusted.get((factor, group.name))}) for group in found]
        for factor, found in groups.items()
    }


def _against_the_rest(estimates: Mapping[str, Estimate], intervals: Intervals) -> Iterator[tuple[str, float]]:
    """Each against the mean of the others, weighted by their precision, which is read from their intervals."""
    known = {name: each for name, each in estimates.items() if each.lower is not None and each.upper is not None}
    if len(known) > 1:
        lower, values, upper = np.array([(each.lower, each.value, each.upper) for each in known.values()]).T
        weights = (2 * normal_quantile(intervals.confidence) / (upper - lower)) ** 2
        others = weights.sum() - weights
        gaps = values - (weights @ values - weights * values) / others
        yield from zip(known, 2 * special.ndtr(-np.abs(gaps) / np.sqrt(1 / weights + 1 / others)), strict=True)

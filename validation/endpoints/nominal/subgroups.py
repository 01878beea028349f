"""Performance by group."""

from collections.abc import Mapping

import pandas as pd

from validation.endpoints.clinical import ClinicalTerms
from validation.endpoints.nominal.biomarker import LevelledBiomarker
from validation.endpoints.nominal.performance import LevelPerformance, LevelSample
from validation.endpoints.nominal.results import LevelGroup
from validation.stats.differences import group_difference, holm
from validation.stats.estimate import Estimate

COMPARED = ("accuracy", "trr")


def break_down(
    biomarker: LevelledBiomarker,
    terms: ClinicalTerms,
    members: Mapping[str, Mapping[str, pd.DataFrame]],
    overall: LevelPerformance,
) -> dict[str, list[LevelGroup]]:
    """Every test of a difference for one biomarker is corrected for all the others."""
    found = {
        (factor, group): LevelSample.of(biomarker, rows).performance(terms.intervals)
        for factor, by_group in members.items()
        for group, rows in by_group.items()
    }
    raw = {
        (key, metric): p_value
        for key, performance in found.items()
        for metric in COMPARED
        if performance.cases >= terms.smallest_subgroup
        and (p_value := _against_the_rest(performance.metrics[metric], overall.metrics[metric])) is not None
    }
    adjusted = dict(zip(raw, holm(list(raw.values())), strict=True))
    groups: dict[str, list[LevelGroup]] = {factor: [] for factor in members}
    for (factor, group), performance in found.items():
        p_values = {m: adjusted[(factor, group), m] for m in COMPARED if ((factor, group), m) in adjusted}
        too_small = performance.cases < terms.smallest_subgroup
        groups[factor].append(LevelGroup(name=group, **dict(performance), too_small=too_small, p_values=p_values))
    return groups


def _against_the_rest(group: Estimate, overall: Estimate) -> float | None:
    (x, n), (x_all, n_all) = ((each.numerator or 0, each.denominator or 0) for each in (group, overall))
    return group_difference(x, n, x_all - x, n_all - n) if 0 < n < n_all else None

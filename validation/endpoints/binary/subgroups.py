"""Performance by group."""

from collections.abc import Mapping

import pandas as pd

from validation.endpoints.binary.performance import Sample
from validation.endpoints.binary.results import Group
from validation.endpoints.clinical import ClinicalTerms
from validation.stats.differences import group_difference, holm
from validation.stats.metrics import Counts, Metric, fraction

COMPARED: tuple[Metric, ...] = ("accuracy", "trr")


def break_down(
    terms: ClinicalTerms, members: Mapping[str, Mapping[str, pd.DataFrame]], overall: Counts, negative_only: bool
) -> dict[str, list[Group]]:
    """Every test of a difference for one biomarker is corrected for all the others."""
    found = {
        (factor, group): Sample.of(rows).performance(terms.intervals, negative_only)
        for factor, by_group in members.items()
        for group, rows in by_group.items()
    }
    raw = {
        (key, metric): p_value
        for key, performance in found.items()
        for metric in COMPARED
        if performance.counts.total >= terms.smallest_subgroup
        and (p_value := _against_the_rest(performance.counts, overall, metric)) is not None
    }
    adjusted = dict(zip(raw, holm(list(raw.values())), strict=True))
    groups: dict[str, list[Group]] = {factor: [] for factor in members}
    for (factor, group), performance in found.items():
        groups[factor].append(
            Group(
                name=group,
                **dict(performance),
                too_small=performance.counts.total < terms.smallest_subgroup,
                shares=_shares(performance.counts, overall),
                p_values={m: adjusted[(factor, group), m] for m in COMPARED if ((factor, group), m) in adjusted},
            )
        )
    return groups


def _against_the_rest(group: Counts, overall: Counts, metric: Metric) -> float | None:
    (x, n), (x_all, n_all) = fraction(group, metric), fraction(overall, metric)
    return group_difference(x, n, x_all - x, n_all - n) if 0 < n < n_all else None


def _shares(group: Counts, overall: Counts) -> dict[str, float | None]:
    def calls(counts: Counts) -> dict[str, int]:
        return {"correct": counts.tp + counts.tn, "wrong": counts.fp + counts.fn, "all": counts.definite}

    return {kind: calls(group)[kind] / total if total else None for kind, total in calls(overall).items()}

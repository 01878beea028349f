"""Performance and counts by group."""

from collections import Counter

import numpy as np
import pandas as pd

from validation.analysis.performance import Performance, Sample
from validation.cohort.groups import in_order
from validation.stats.differences import group_difference, holm
from validation.stats.metrics import Counts, Metric, count, fraction
from validation.studies.clinical.protocol import ClinicalProtocol
from validation.studies.clinical.results import Group

COMPARED: tuple[Metric, ...] = ("accuracy", "trr")


def break_down(protocol: ClinicalProtocol, name: str, test: pd.DataFrame, sample: Sample) -> dict[str, list[Group]]:
    """Every test of a difference for one biomarker is corrected for all the others."""
    negative_only, overall = protocol.biomarkers[name].negative_only, count(sample.positive, sample.calls)
    found: dict[tuple[str, str], Performance] = {}
    for factor, definition in protocol.subgroups.items():
        members = test.groupby(f"group:{factor}").indices
        for group in in_order(map(str, members), definition):
            found[factor, group] = sample[np.asarray(members[group])].performance(protocol.intervals, negative_only)
    raw = {
        (key, metric): p_value
        for key, performance in found.items()
        for metric in COMPARED
        if performance.counts.total >= protocol.smallest_subgroup
        and (p_value := _against_the_rest(performance.counts, overall, metric)) is not None
    }
    adjusted = dict(zip(raw, holm(list(raw.values())), strict=True))
    groups: dict[str, list[Group]] = {factor: [] for factor in protocol.subgroups}
    for (factor, group), performance in found.items():
        groups[factor].append(
            Group(
                name=group,
                **dict(performance),
                too_small=performance.counts.total < protocol.smallest_subgroup,
                shares=_shares(performance.counts, overall),
                p_values={m: adjusted[(factor, group), m] for m in COMPARED if ((factor, group), m) in adjusted},
            )
        )
    return groups


def characterise(protocol: ClinicalProtocol, cases: pd.DataFrame) -> dict[str, dict[str, dict[str, int]]]:
    kept = (cases["set"] != "excluded").to_numpy()
    tables = {}
    for factor, definition in protocol.factors.items():
        groups, sets = cases[f"group:{factor}"][kept].tolist(), cases["set"][kept].tolist()
        counts = Counter(zip(groups, sets, strict=True))
        names = sorted(set(sets))
        tables[factor] = {group: {s: counts[group, s] for s in names} for group in in_order(set(groups), definition)}
    return tables


def _against_the_rest(group: Counts, overall: Counts, metric: Metric) -> float | None:
    (x, n), (x_all, n_all) = fraction(group, metric), fraction(overall, metric)
    return group_difference(x, n, x_all - x, n_all - n) if 0 < n < n_all else None


def _shares(group: Counts, overall: Counts) -> dict[str, float | None]:
    def calls(counts: Counts) -> dict[str, int]:
        return {"correct": counts.tp + counts.tn, "wrong": counts.fp + counts.fn, "all": counts.definite}

    return {kind: calls(group)[kind] / total if total else None for kind, total in calls(overall).items()}

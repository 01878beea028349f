"""The cases that are watched apart: those of one site and scanner."""

from itertools import combinations
from typing import Any

import pandas as pd

from validation.cohort.rules import spelling
from validation.studies.monitoring.protocol import MonitoringProtocol
from validation.studies.monitoring.results import WatchedGroup


def group_keys(protocol: MonitoringProtocol, cases: pd.DataFrame) -> "pd.Series[str]":
    """Alike in any letter case, and for the codes 1 and 1.0."""
    keys = pd.Series("", cases.index, object)
    for factor in protocol.cases.apart:
        keys += cases[factor].map({name: f"{spelling(name)}\n" for name in cases[factor].unique()})
    return keys


def baseline_rows(protocol: MonitoringProtocol, baseline: pd.DataFrame) -> dict[Any, Any]:
    """By key, the places of the rows that a group is compared with. For cases that name no site, any site will do."""
    factors, rows = list(protocol.cases.apart), dict[Any, Any]()
    for count in range(len(factors) + 1):
        for unstated in combinations(factors, count):
            if set((known := baseline.assign(**dict.fromkeys(unstated, ""))).columns) >= set(factors):
                rows |= known.groupby(group_keys(protocol, known).to_numpy()).indices
    return rows


def group_names(protocol: MonitoringProtocol, cases: pd.DataFrame) -> dict[str, str]:
    """By key, as each group's first case spells it. The one group of all cases has no name."""
    keys = group_keys(protocol, cases).drop_duplicates().sort_values()
    return {
        key: ", ".join(str(cases.loc[row, factor]) or f"no {factor} stated" for factor in protocol.cases.apart)
        for row, key in zip(keys.index, keys, strict=True)
    }


def group_sizes(protocol: MonitoringProtocol, cases: pd.DataFrame, baseline: pd.DataFrame) -> list[WatchedGroup]:
    """`cases` has one row for each case, in order."""
    used = baseline[baseline["use"] != ""].drop_duplicates("case_id")
    new, old = group_keys(protocol, cases).value_counts(), baseline_rows(protocol, used)
    return [
        WatchedGroup(name=name, cases=int(new[key]), baseline_cases=len(old.get(key, [])))
        for key, name in group_names(protocol, cases).items()
    ]

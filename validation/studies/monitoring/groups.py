"""The cases that are watched apart: those of one site and scanner."""

import pandas as pd

from validation.cohort.header import folded
from validation.studies.monitoring.protocol import MonitoringProtocol
from validation.studies.monitoring.results import WatchedGroup


def group_keys(protocol: MonitoringProtocol, cases: pd.DataFrame) -> "pd.Series[str]":
    """Alike in any letter case. Missing throughout for a baseline that does not record each factor."""
    keys = pd.Series("", cases.index, object)
    for factor in protocol.cases.apart:
        if factor not in cases:
            return pd.Series(None, cases.index, object)
        keys += cases[factor].map({name: f"{folded(name)}\n" for name in cases[factor].unique()})
    return keys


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
    new, old = (group_keys(protocol, each).value_counts() for each in (cases, used))
    return [
        WatchedGroup(name=name, cases=int(new[key]), baseline_cases=int(old.get(key, 0)))
        for key, name in group_names(protocol, cases).items()
    ]

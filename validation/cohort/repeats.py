"""Rows that name the same case."""

from collections.abc import Callable
from functools import cache
from itertools import islice

import pandas as pd

from device.errors import InputError
from validation.cohort.sheet import MOST_PROBLEMS


def find_repeats(
    keys: pd.DataFrame, values: pd.DataFrame, advice: str, spelling: Callable[[str], str] | None = None
) -> "pd.Series[bool]":
    """Which rows only repeat an earlier one. Rows with the same keys and other values, so spelt, are an error."""
    if len(set(map(str.casefold, keys["case_id"].tolist()))) == len(keys):
        return pd.Series(False, keys.index)
    _refuse_respelt(keys["case_id"])
    repeats = keys.duplicated()
    shared = keys.duplicated(keep=False)
    values = values[shared].map(cache(spelling)) if spelling else values[shared]
    problems = (
        _conflict(" ".join(map(str, key)).strip(), column, cells)
        for key, rows in values.groupby([keys[name][shared] for name in keys], sort=False)
        for column, cells in rows.items()
        if cells.nunique(dropna=False) > 1
    )
    distinct = pd.concat([keys[shared], values], axis=1, ignore_index=True).drop_duplicates()
    if len(distinct) > (shared & ~repeats).sum():
        raise InputError(*islice(problems, MOST_PROBLEMS), advice)
    return repeats


def _conflict(case: str, column: object, cells: pd.Series) -> str:
    differing = cells.drop_duplicates().head(2)
    (file, row), (other_file, other_row) = differing.index
    first, second = differing
    earlier = f"row {row}" if file == other_file else f"{file}, row {row}"
    return f'{other_file}, row {other_row}, column "{column}": {case} has "{second}", but "{first}" in {earlier}.'


def _refuse_respelt(ids: "pd.Series[str]") -> None:
    """One patient under two spellings could be in two sets."""
    seen: dict[str, str] = {}
    for case in ids.unique().tolist():
        if (first := seen.setdefault(case.casefold(), case)) != case:
            file, row = ids.index[ids == case][0]
            raise InputError(f'{file}, row {row}: the ids "{case}" and "{first}" differ only in letter case. Use one.')

"""Include and exclude rules."""

import math
import re
from collections.abc import Mapping

import pandas as pd

from device.errors import InputError
from validation.cohort.amounts import as_ages, is_age, read_amounts, without_codes
from validation.cohort.cells import as_number
from validation.cohort.header import folded
from validation.cohort.sheet import Sheet
from validation.protocol.tables import Rule, Table
from validation.protocol.text import place_of

_BARE_FRACTION = re.compile(r"(?<!\d)(?=[.,]\d)")
_ZERO_FRACTION = re.compile(r"(?<=\d)[.,]0+$")


def rule_keys(table: Table) -> list[str]:
    """What records know each rule by, in the order in which they apply."""
    return [
        *(f"include:{column}" for column in table.include),
        *(f"exclude:{column}" for column in table.exclude),
    ]


def broken_rules(sheet: Sheet, table: Table) -> "pd.Series[str]":
    """For each row, the key of the first rule that leaves it out, or nothing."""
    left_out = [
        *(~_matches(sheet, column, rule) for column, rule in table.include.items()),
        *(_matches(sheet, column, rule) for column, rule in table.exclude.items()),
    ]
    broken = pd.Series("", index=sheet.frame.index, dtype=object)
    for key, rows in zip(rule_keys(table), left_out, strict=True):
        broken[rows & (broken == "")] = key
    return broken


def spelling(cell: str) -> str:
    """One form for `Pos` and `pos`, and for `0` and SPSS's `.00`. Leading zeros are kept: `01` may be a code."""
    text = folded(cell)
    return text if as_number(text, ",") is None else _ZERO_FRACTION.sub("", _BARE_FRACTION.sub("0", text))


def by_spelling(name: str, values: Mapping[str, str]) -> dict[str, str]:
    """A biomarker's `values`, by the spelling of each raw value."""
    known: dict[str, str] = {}
    for raw, meaning in values.items():
        if known.setdefault(spelling(raw), meaning) != meaning:
            raise InputError(f'{place_of(name)}biomarkers.{name}.values gives "{raw}" two meanings.')
    return known


def _matches(sheet: Sheet, column: str, rule: Rule) -> "pd.Series[bool]":
    cells = set(sheet[column])
    if rule.one_of:
        listed = set(map(spelling, rule.one_of))
        cells = {cell for cell in cells if spelling(cell) in listed}
    if rule.matches:
        cells = {cell for cell in cells if re.search(rule.matches, cell)}
    matching = sheet[column].isin(cells)
    if rule.at_least is not None:
        matching &= _amounts(sheet, column, rule.at_least) >= rule.at_least
    if rule.at_most is not None:
        matching &= _amounts(sheet, column, math.nextafter(rule.at_most, math.inf)) <= rule.at_most
    return matching


def _amounts(sheet: Sheet, column: str, limit: float) -> "pd.Series[float]":
    amounts = read_amounts(sheet, column, limit)
    if not 1 <= limit <= 100:  # such a rule may be there to find the codes
        return amounts
    return as_ages(amounts, sheet, column) if is_age(column) else without_codes(amounts)

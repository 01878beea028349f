"""Levels from the ways that people write them. An unknown value is an error, never a guess."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from device.decision import Call
from validation.cohort.cells import is_missing
from validation.cohort.rules import spelling
from validation.cohort.sheet import Sheet
from validation.cohort.undecided import undecided
from validation.wording import listed

NO_REFERENCE = "none"
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}
_NUMBERED = re.compile(r"(?:(?:isup|who|cns|ihc|her2|grade|group|score|gg|g)[ _:-]*)*(\d+|i{1,3}|iv|v|x) ?\+?")
_UNGRADED = {"indeterminate", "inconclusive", "ungradable", "not gradable", "cannot be assessed", "not assessable"}
# These say "no answer" of a binary biomarker, but are also names of grades: HER2 2+ is equivocal.
_MAY_BE_A_LEVEL = {"none", "equivocal", "borderline"}


def number_in(text: str) -> str | None:
    """`2` for `2+`, `GG2`, `Grade group 2` and `WHO II`."""
    found = _NUMBERED.fullmatch(spelling(text))
    return found and _ROMAN.get(found[1], found[1])


def find_level(text: str, levels: Sequence[str]) -> str | None:
    """The level of that name, or else the only one with that number."""
    named = [level for level in levels if spelling(level) == spelling(text)]
    numbered = [level for level in levels if number_in(level) == number_in(text)] if number_in(text) else []
    found = named or numbered
    return str(found[0]) if len(found) == 1 else None


def repeated(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(map(spelling, names)).items() if count > 1]


def read_reference_levels(
    sheet: Sheet, column: str, name: str, levels: Sequence[str], values: Mapping[str, str]
) -> "pd.Series[str]":
    """A level or nothing for each row."""
    mapped = {spelling(raw): find_level(meant, levels) or "" for raw, meant in values.items()}

    def meaning(cell: str) -> str | None:
        if spelling(cell) in mapped:
            return mapped[spelling(cell)]
        # Beside a map such as {1: 0, 2: 1}, a value that it forgot must not be taken at its word.
        level = None if values and _renumbers(mapped, levels) else find_level(cell, levels)
        return level or ("" if _says_nothing(cell) else None)

    advice = f"The levels are {listed(levels, 12)}. Map it to one, or to none, under biomarkers.{name}.values."
    return sheet.translate(column, meaning, "is not a known level", advice)


def _renumbers(mapped: Mapping[str, str], levels: Sequence[str]) -> bool:
    numbers = {raw: find_level(raw, levels) for raw in mapped if number_in(raw)}
    return any(own and mapped[raw] not in (own, "") for raw, own in numbers.items())


def _says_nothing(cell: str) -> bool:
    ungraded = spelling(cell).strip("[]") in _UNGRADED or number_in(cell) == "x"
    return (ungraded or is_missing(cell)) and spelling(cell) not in _MAY_BE_A_LEVEL


def read_called_levels(sheet: Sheet, column: str, levels: Sequence[str]) -> "pd.Series[str]":
    """A level or `no_result` for each row. Levels have no grey zone, so a device that declines gives no result."""

    def meaning(cell: str) -> str | None:
        silent = (undecided(cell) or _says_nothing(cell)) and spelling(cell) not in _MAY_BE_A_LEVEL
        return find_level(cell, levels) or (Call.NO_RESULT.value if silent else None)

    advice = f"The levels are {listed(levels, 12)}. Map it to one, or to no_result, under the device's calls.values."
    return sheet.translate(column, meaning, "is not a known level", advice)

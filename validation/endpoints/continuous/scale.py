"""The unit and range of a measured quantity, and cells brought to them. What is ambiguous is an error."""

import math
import re
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from device.schema import Frozen
from validation.cohort.quantities import doubtful_shares, read_quantities, refuse, refuse_codes
from validation.cohort.rules import spelling
from validation.cohort.sheet import Sheet
from validation.protocol.fields import Name

WIDEST_OPEN_END = 0.1
"""The share of the range that a value such as `<10%` may cover, and still be taken as the middle of what it covers."""
OVERSHOOT = 0.25
"""A regression may answer a little outside the range: by this share of its width."""


class MeasuringScale(Frozen):
    unit: Name | None = None
    """Such as `%`, `share of the stroma` or `mm`. Limits, tolerances and cut-offs are in it."""
    range: tuple[float, float] | None = None
    """The lowest and the highest value that the device claims to measure."""
    written_as: dict[Name, Literal["percent", "share"]] = {}
    """By column, how its plain numbers are written, if not in the unit. A share of 0.15 is 15%."""
    values: dict[str, float | Literal["none"]] = {}
    """The number, in the unit, that a cell such as `5-10%` stands for, or `none` for a code of no result."""

    @model_validator(mode="after")
    def _is_a_scale(self) -> Self:
        low, high = self.range or (-math.inf, math.inf)
        if low >= high:
            raise ValueError("range takes the lowest value first")
        if outside := [raw for raw, value in self.values.items() if value != "none" and not low <= value <= high]:
            raise ValueError(f'values maps "{outside[0]}" to a number outside the range')
        return self

    @property
    def span(self) -> float:
        return self.range[1] - self.range[0] if self.range else math.inf

    @property
    def whole(self) -> int | None:
        """What 100% is on this scale, if the unit or the range tells."""
        if re.search(r"[%％]|per ?cent|\bpct\b", self.unit or "", re.IGNORECASE):
            return 100
        if (
            re.search(r"\b(share|fraction|proportion)\b", self.unit or "", re.IGNORECASE)
            and not 1 < self.span < math.inf
        ):
            return 1
        return {(0, 1): 1, (0, 100): 100}.get(self.range)  # type: ignore[arg-type]

    def read(self, sheet: Sheet, column: str, *, of_device: bool = False) -> "pd.Series[float]":
        """Each cell as a number in the unit, and NaN where it has none."""
        mapped = {spelling(raw): math.nan if value == "none" else value for raw, value in self.values.items()}
        advice = 'Write one number, or give the cell a number or `none` under the biomarker\'s values: {"5-10%": 7.5}.'
        found, cells = read_quantities(sheet, column, mapped, advice), sheet[column]
        if not of_device:
            refuse_codes(sheet, column, found["number"], advice)
        whole, stated = self.whole or 100, {"percent": 100, "share": 1}.get(self.written_as.get(column, ""))
        if stated is None and whole == 100 and self.span > 1:
            doubtful = cells[doubtful_shares(found, self.whole == 100)].unique()[:1]
            refuse(sheet, column, doubtful, "may be a share (0.15 for 15%) or a percentage", _how_written(column))
        factor = np.where(found["percent"], whole / 100, whole / (stated or whole))
        numbers = found["number"].copy()
        # Rounded, since 0.07 times 100 is not quite 7, and could fall on the other side of a cut-off.
        numbers[factor != 1] = [float(f"{number:.15g}") for number in (numbers * factor)[factor != 1].tolist()]
        numbers = self._close_open_ends(sheet, column, numbers, found, whole)
        if self.range:
            (low, high), slack = self.range, OVERSHOOT * self.span if of_device else 0
            outside = cells[(numbers < low - slack) | (numbers > high + slack)]
            remedy = "Mend the range or the cell. If it is a code for no value, map it to `none` under values."
            if self.whole == 1 and 1 < numbers.max() <= 100:
                remedy = _how_written(column)
            refuse(sheet, column, outside.unique()[:3], f"is outside the range of {low:g} to {high:g}", remedy)
        return numbers.fillna(cells[numbers.isna()].map(spelling).map(mapped)).astype(float) if mapped else numbers

    def _close_open_ends(
        self, sheet: Sheet, column: str, numbers: "pd.Series[float]", found: pd.DataFrame, whole: int
    ) -> "pd.Series[float]":
        """`<1%` is taken as 0.5%: the middle of what lies between its number and that end of the range."""
        is_open = found["side"] != ""
        if not is_open.any():
            return numbers
        low, high = self.range or ((0, whole) if self.whole or found["percent"].any() else (math.nan, math.nan))
        end = pd.Series(np.where(found["side"].str.startswith("<"), low, high), numbers.index)
        vague = is_open & ~((numbers - end).abs() <= WIDEST_OPEN_END * (high - low) * (1 + 1e-9))
        advice = "Give it a number or `none` under the biomarker's values"
        advice += "." if self.range else ", or state the biomarker's range."
        refuse(sheet, column, sheet[column][vague], "leaves too much open to stand for one value", advice)
        return numbers.where(~is_open, (numbers + end) / 2)


def _how_written(column: str) -> str:
    return (
        f"If the column holds shares, say `written_as: {{{column}: share}}` under the biomarker. "
        f"If it holds percentages, say `written_as: {{{column}: percent}}`."
    )

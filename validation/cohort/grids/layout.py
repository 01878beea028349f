"""What openpyxl's streaming reader leaves out of a sheet: merged cells, hidden rows and formulas without a value."""

import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import Element, iterparse


@dataclass(frozen=True)
class Merge:
    rows: range
    """Row numbers, from 1."""
    columns: range
    """Positions, from 0."""


@dataclass(frozen=True)
class SheetLayout:
    merges: dict[int, list[Merge]] = field(default_factory=lambda: defaultdict(list))
    """By their first row."""
    uncalculated: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By row, the positions of formulas whose value was never stored."""
    hidden_rows: set[int] = field(default_factory=set)


def was_calculated(archive: zipfile.ZipFile) -> bool:
    """Scripts cannot calculate, so they ask the spreadsheet to do it when it opens the workbook."""
    books = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    return not any(re.search(rb'fullCalcOnLoad="(1|true)"', book) for book in books)


def read_layout(xml: IO[bytes], calculated: bool) -> SheetLayout:
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    layout, number = SheetLayout(), 0
    for _, element in iterparse(xml):
        if element.tag.endswith("}mergeCell"):
            left, top, right, bottom = range_boundaries(element.attrib["ref"])
            layout.merges[top].append(Merge(range(top, bottom + 1), range(left - 1, right)))
        elif element.tag.endswith("main}row"):
            number, column = int(element.get("r", number + 1)), 0
            if element.get("hidden") in ("1", "true"):
                layout.hidden_rows.add(number)
            for cell in element if element.find("*/{*}f") is not None else ():
                column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                if cell.find("{*}f") is not None and not _has_value(cell, calculated):
                    layout.uncalculated[number].append(column - 1)
            element.clear()
    return layout


def _has_value(formula: Element, calculated: bool) -> bool:
    value = formula.findtext("{*}v")
    if not calculated:
        return value not in (None, "", "0")  # XlsxWriter stores 0 for every formula
    return bool(value) or (value == "" and formula.get("t") == "str")

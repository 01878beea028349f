"""A user's table as text: its header found, its named columns kept, and errors that point to a cell."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from glob import escape
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pandera.pandas as pa

from device.errors import InputError
from validation.cohort.grids import Grid, read_grids
from validation.cohort.inputs import Inputs
from validation.protocol.tables import Table
from validation.protocol.text import place_of
from validation.wording import counted, did_you_mean, listed

FILE_NAME = "file_name"
MOST_PROBLEMS = 10
_INVISIBLE = re.compile("[\u200b\ufeff]")


def tidy(cell: str) -> str:
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)).strip()


def folded(cell: str) -> str:
    """The form in which spellings are compared."""
    return " ".join(tidy(cell).casefold().split())


@dataclass(frozen=True)
class Sheet:
    frame: pd.DataFrame
    """Text, under the protocol's names for the columns, indexed by file and row number."""
    delimiter: str | None = None

    def __getitem__(self, column: str) -> "pd.Series[str]":
        return self.frame[column]

    def where(self, keep: "pd.Series[bool]") -> Self:
        return replace(self, frame=self.frame[keep])

    def translate(self, column: str, meaning: Callable[[str], object], problem: str, advice: str) -> pd.Series:
        """What each cell means. A cell that means `None` is an error."""
        codes, distinct = pd.factorize(self[column].to_numpy(object), use_na_sentinel=False)
        meanings = [meaning(cell) for cell in distinct.tolist()]
        understood = pd.Series(np.array([meant is not None for meant in meanings], bool)[codes])
        try:
            pa.SeriesSchema(checks=pa.Check(lambda _: understood)).validate(self[column].reset_index(drop=True))
        except pa.errors.SchemaError as error:
            raise InputError(*self._problems(column, error.failure_cases, problem), advice) from None
        return pd.Series(np.array(meanings, object)[codes], self.frame.index, object, column)

    def _problems(self, column: str, failures: pd.DataFrame, problem: str) -> Iterator[str]:
        by_cell = failures.groupby("failure_case", sort=False)["index"]
        for cell, positions in islice(by_cell, MOST_PROBLEMS):
            file, row = self.frame.index[positions.iloc[0]]
            rows = counted(len(positions), "row")
            yield f'{file}, row {row}, column "{column}": "{str(cell)[:80]}" {problem} ({rows}).'
        if by_cell.ngroups > MOST_PROBLEMS:
            yield f"So it is with {counted(by_cell.ngroups - MOST_PROBLEMS, 'more value')}."


def read_sheets(
    table: Table, columns: Iterable[str | None], inputs: Inputs, optional: Sequence[str] = ()
) -> Iterator[Sheet]:
    """Each file of a table, with its id, its rules' columns and these others."""
    wanted = [name for name in dict.fromkeys([table.id, *table.include, *table.exclude, *columns]) if name]
    if "*" not in inputs.name(table.file):
        yield _read(table.file, table, wanted, optional, inputs)
        return
    pattern = "*".join(map(escape, inputs.name(table.file).split("*")))
    if not (paths := sorted(inputs.folder.glob(pattern))):
        raise InputError(f"{table.file}: no file matches. Paths are relative to the protocol.")
    for path in paths:
        sheet = _read(path, table, [name for name in wanted if name != FILE_NAME], optional, inputs)
        yield replace(sheet, frame=sheet.frame.assign(**{FILE_NAME: path.stem}) if FILE_NAME in wanted else sheet.frame)


def read_sheet(table: Table, columns: Iterable[str | None], inputs: Inputs, optional: Sequence[str] = ()) -> Sheet:
    sheets = list(read_sheets(table, columns, inputs, optional))
    return Sheet(pd.concat([sheet.frame for sheet in sheets]).fillna(""), sheets[0].delimiter)


def _read(path: Path, table: Table, wanted: Sequence[str], optional: Sequence[str], inputs: Inputs) -> Sheet:
    grid, top = _find_header(path, table, wanted, read_grids(path, table, inputs))
    header = [tidy(cell) for cell in grid.head[top]]
    wanted = [*wanted, *(name for name in optional if name not in wanted and name in map(folded, header))]
    positions = _positions(path, header, wanted).values()
    # A TCGA biotab has three header rows, and the last is marked.
    marked = [row for row, cells in enumerate(grid.head[: top + 3]) if "".join(cells).startswith("CDE_ID:")]
    numbers, kept = [], list[str]()
    for number, cells in islice(grid.rows, max([top, *marked]) + 1, None):
        if cells == grid.head[top] or not "".join(cells).strip():
            continue
        if len(cells) != len(header):
            if len(cells) == 1 and cells[0].startswith("#"):
                continue
            if grid.delimiter and "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"{path}, row {number}: has {len(cells)} cells, and the header has {len(header)}. "
                    "Put quotation marks around any cell that holds the delimiter."
                )
            cells = cells + [""] * (len(header) - len(cells))
        numbers.append(number)
        kept += map(cells.__getitem__, positions)
    if not numbers:
        raise InputError(f"{path}: has no rows below its header.")
    index = pd.MultiIndex.from_product([[str(path)], numbers])
    columns = {str(name): list(map(tidy, kept[place :: len(wanted)])) for place, name in enumerate(wanted)}
    return Sheet(pd.DataFrame(columns, index=index, dtype=object), grid.delimiter)


def _find_header(path: Path, table: Table, wanted: Sequence[str], grids: list[Grid]) -> tuple[Grid, int]:
    """The header is the row that holds most of the wanted names, which passes over titles and comments."""
    sheets = [grid.sheet for grid in grids if grid.sheet]
    if table.sheet and not (grids := [grid for grid in grids if grid.sheet == table.sheet]):
        raise InputError(
            f'{place_of(table.sheet)}{path} has no sheet "{table.sheet}".{did_you_mean(table.sheet, sheets)}'
        )
    names = {folded(name) for name in wanted}

    def fit(cells: list[str]) -> tuple[int, bool, int]:
        found = len(names.intersection(map(folded, cells)))
        return found, not cells[0].startswith("#"), 0 if found else sum(map(bool, cells))

    fits = [(fit(cells), grid, row) for grid in grids for row, cells in enumerate(grid.head) if any(cells)]
    if not fits:
        raise InputError(f"{path}: holds no table.")
    complete = {grid.sheet: None for (found, *_), grid, _ in fits if grid.sheet and found == len(names)}
    if len(complete) > 1:
        raise InputError(f"{path}: the sheets {listed(complete)} all have the columns. Choose one with `sheet`.")
    return max(fits, key=lambda candidate: candidate[0])[1:]


def _positions(path: Path, header: list[str], wanted: Sequence[str]) -> Mapping[str, int]:
    positions, problems = {}, []
    for name in wanted:
        exact = [position for position, cell in enumerate(header) if cell == name]
        match exact or [position for position, cell in enumerate(header) if folded(cell) == folded(name)]:
            case [position]:
                positions[name] = position
            case []:
                problems.append(f'{place_of(name)}{path} has no column "{name}".{did_you_mean(name, header)}')
            case several:
                problems.append(f'{place_of(name)}{path} has {len(several)} columns named "{name}". Rename the others.')
    if problems:
        raise InputError(*problems)
    return positions

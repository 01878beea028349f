"""CSV that a spreadsheet shows as text, and that reads back to exactly what was written."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from device.files import RISKY_STARTS, csv_cell

Row = TypeVar("Row", bound=BaseModel)

Tables = Mapping[str, pd.DataFrame]
"""A record's tables by name, as `read_csv` gives them: every cell is text, and a missing one is empty."""

_RISKY_LINE = re.compile(f"\n[{re.escape(''.join(RISKY_STARTS))}]")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """The text that pandas would write, which it does cell by cell and four times more slowly."""
    columns = [[*_as_cells([name]), *_column(column)] for name, column in frame.items()]
    lines = list(map(",".join, zip(*columns, strict=True)))
    if len(columns) == 1:
        lines = [line or '""' for line in lines]  # an empty line would be no row
    path.write_bytes("\r\n".join([*lines, ""]).encode())


def _column(column: pd.Series) -> list[str]:
    if not pd.api.types.is_numeric_dtype(column):
        return _as_cells(np.asarray(column, object).tolist())
    cells, known = np.full(len(column), "", object), column.notna().to_numpy()
    # As one of Python's floats, a float32 would gain digits.
    values = column[known].to_numpy() if column.dtype == np.float32 else column[known].tolist()
    cells[known] = list(map(str, values))
    return list(cells.tolist())


def _as_cells(values: list[Any]) -> list[str]:
    try:
        text = "\n".join(["", *values])
    except TypeError:
        missing = pd.Series(values, dtype=object).isna().tolist()
        return ["" if absent else csv_cell(value) for value, absent in zip(values, missing, strict=True)]
    quoted = text.count("\n") > len(values) or any(mark in text for mark in ',"\r')
    return list(map(csv_cell, values)) if quoted or _RISKY_LINE.search(text) else values


def read_csv(path: Path) -> pd.DataFrame:
    frame = pd.read_csv(path, dtype=str, na_filter=False, encoding="utf-8", skip_blank_lines=False)
    if b"'" not in path.read_bytes():
        return frame
    return pd.DataFrame({str(name).removeprefix("'"): column.str.removeprefix("'") for name, column in frame.items()})


def numbers(column: "pd.Series[str]") -> NDArray[np.float64]:
    """A column of a record's table as the very floats that were written, with NaN where it is empty."""
    if pd.api.types.is_float_dtype(column):
        return column.to_numpy(np.float64)
    cells = column.to_numpy(dtype=object)
    return np.where(cells == "", np.nan, cells).astype(np.float64)


def table_of(rows: Iterable[BaseModel]) -> pd.DataFrame:
    """Flat models as a table."""
    return pd.DataFrame([row.model_dump() for row in rows], dtype=object)


def rows_of(table: pd.DataFrame, model: type[Row]) -> list[Row]:
    """The way back from `table_of`. An empty cell takes the field's default."""
    return [model.model_validate({key: cell for key, cell in row.items() if cell}) for row in table.to_dict("records")]

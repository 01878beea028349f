"""CSV that a spreadsheet shows as text, and that reads back to exactly what was written."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

Row = TypeVar("Row", bound=BaseModel)

Tables = Mapping[str, pd.DataFrame]
"""A record's tables by name, as `read_csv` gives them: every cell is text, and a missing one is empty."""

# A leading apostrophe stops a spreadsheet from running a cell. Apostrophes get one too, so it can be taken off again.
_RISKY = tuple("=+-@\t\r'")


def _defused(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_RISKY) else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    columns = {
        _defused(name): column if pd.api.types.is_numeric_dtype(column) else _per_value(column)
        for name, column in frame.items()
    }
    # With both characters in the line ending, a cell that holds either of them is quoted.
    pd.DataFrame(columns).to_csv(path, index=False, lineterminator="\r\n", encoding="utf-8")


def _per_value(column: "pd.Series[str]") -> "pd.Series[str]":
    risky = any(_defused(value) is not value for value in set(column.tolist()))
    return column.map(_defused) if risky else column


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

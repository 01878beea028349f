"""One JSON object on each line. A nested key is a column such as `scores.ER`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from device.errors import InputError
from validation.cohort.grids.grid import TableBody, TableGrid, refuse_long, refuse_wide


def json_lines_grid(path: Path, text: str) -> TableGrid:
    refuse_long(path, text.count("\n"))
    records = {number: _record(path, number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    names = list({name: None for record in records.values() for name in record})
    refuse_wide(path, len(names))

    def body(positions: Sequence[int]) -> TableBody:
        columns = [[record.get(names[position], "") for record in records.values()] for position in positions]
        return TableBody(list(records), columns)

    return TableGrid(names, body)


def _record(path: Path, number: int, line: str) -> dict[str, str]:
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
    else:
        if isinstance(record, dict):
            return record
        cause = "it does not begin with {"
    raise InputError(
        f"{path}, row {number}: not a whole JSON object ({cause}).",
        'JSON is read as JSON Lines, with one object on each line. pandas writes it with orient="records", lines=True.',
    )


def _flat(pairs: list[tuple[str, Any]]) -> dict[str, str]:
    cells: dict[str, str] = {}
    for key, value in pairs:
        inner = {f"{key}.{name}": cell for name, cell in value.items()} if isinstance(value, dict) else {key: value}
        for name, cell in inner.items():
            if name in cells:
                raise ValueError(f'it has "{name}" twice')
            cells[name] = "" if cell is None else str(cell)
    return cells


# Numbers stay as they were written, as in any other table.
_DECODER = json.JSONDecoder(object_pairs_hook=_flat, parse_float=str, parse_int=str, parse_constant=str)

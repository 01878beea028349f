"""The rows of a text file or workbook, before anything is known about its header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from device.errors import InputError
from validation.cohort.inputs import Inputs
from validation.protocol.tables import Table

MAX_BYTES = 256_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 100_000
HEAD = 60
"""How far down a header may stand."""
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Grid:
    """One way to read a file: with one delimiter, or from one sheet."""

    head: list[list[str]]
    rows: Iterator[Row]
    sheet: str | None = None
    delimiter: str | None = None


def read_grids(path: Path, table: Table, inputs: Inputs) -> list[Grid]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Paths are relative to the protocol.")
    _refuse_large(path, path.stat().st_size)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: this kind of workbook is not read. Save it as xlsx or CSV.")
    content = inputs.read(path)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _sheets(path, content)
    return _delimited(path, content, table.encoding)


def _refuse_large(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: holds more than the limit of {MAX_BYTES // 10**6} MB for a table.")


def _refuse_long(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} rows.")


def _delimited(path: Path, content: bytes, encoding: str) -> list[Grid]:
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}, row {line}: this is not {encoding.upper()} text. "
            "Save it as UTF-8, or name its encoding in the protocol, such as `encoding: cp1252` or `utf-16`."
        ) from None
    _refuse_long(path, max(text.count("\n"), text.count("\r")))
    lines = _LINE.findall(text)  # a StringIO would hold four bytes for each character
    if any(len(line) > MAX_COLUMNS and max(map(line.count, ",\t;|")) > MAX_COLUMNS for line in lines):
        raise InputError(f"{path}: has more than the limit of {MAX_COLUMNS:,} columns.")
    return [Grid(_head(lines, mark), _rows(path, lines, mark), delimiter=mark) for mark in ",\t;|"]


def _head(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        return list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), HEAD))
    except csv.Error:  # with the wrong delimiter, a long line is one overlong cell
        return []


def _rows(path: Path, lines: list[str], delimiter: str) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1):
            yield number, cells
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Look for a stray quotation mark.") from None


def _sheets(path: Path, content: bytes) -> list[Grid]:
    import openpyxl

    def rows(sheet: "openpyxl.worksheet._read_only.ReadOnlyWorksheet") -> Iterator[Row]:
        sheet.reset_dimensions()  # some programs write wrong ones, which would cut the table short
        try:
            for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
                _refuse_long(path, number)
                yield number, ["" if cell is None else str(cell) for cell in cells]
        except (SyntaxError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f'{path}: the sheet "{sheet.title}" is damaged ({error}).') from None

    try:
        _refuse_large(path, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError, OSError) as error:
        raise InputError(f"{path}: not a readable xlsx workbook ({error}).") from None
    return [
        Grid([cells for _, cells in islice(rows(sheet), HEAD)], rows(sheet), sheet=sheet.title)
        for sheet in workbook.worksheets
    ]

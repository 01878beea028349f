"""Parquet, read by DuckDB. pyarrow is three times the size, and pandas would load it for every study."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from device.errors import InputError
from validation.cohort.grids.grid import TableBody, TableGrid, refuse_large, refuse_long, refuse_wide


def parquet_grid(path: Path, content: bytes) -> TableGrid:
    sizes = "(SELECT coalesce(sum(total_uncompressed_size), 0) FROM parquet_metadata($file))"
    [(rows, size)] = _query(path, content, f"SELECT num_rows, {sizes} FROM parquet_file_metadata($file)")
    refuse_long(path, rows)
    refuse_large(path, size)
    names = list(_top_level(_query(path, content, "SELECT name, num_children FROM parquet_schema($file) OFFSET 1")))
    refuse_wide(path, len(names))

    def body(positions: Sequence[int]) -> TableBody:
        columns = "".join(f", coalesce(#{position + 1}::VARCHAR, '')" for position in positions)
        select = f"SELECT NULL{columns} FROM read_parquet($file, binary_as_string = true, hive_partitioning = false)"
        rows = enumerate(_query(path, content, select), 1)
        return TableBody.of(((number, cells) for number, (_, *cells) in rows), len(positions))

    return TableGrid(names, body)


def _top_level(schema: list[tuple[Any, ...]]) -> Iterator[str]:
    """The names as they were written. In a query, DuckDB renames those that differ only in letter case."""
    nested = 0
    for name, children in schema:
        if nested:
            nested -= 1
        else:
            yield name
        nested += children or 0


def _query(path: Path, content: bytes, query: str) -> list[tuple[Any, ...]]:
    import duckdb

    # A copy, so that the bytes that were hashed are read, and no name is taken for a pattern or an address.
    with TemporaryDirectory() as folder:
        copy = Path(folder, "table.parquet")
        copy.write_bytes(content)
        try:
            with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": folder}) as database:
                return database.execute(query, {"file": str(copy)}).fetchall()
        except (duckdb.Error, UnicodeError) as error:
            cause = str(error).splitlines()[0].replace(str(copy), path.name)
            raise InputError(f"{path}: not a readable Parquet file ({cause}).") from None

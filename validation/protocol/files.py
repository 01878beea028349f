"""The files that a protocol, or a part of one, names."""

import glob
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel


def named_files(part: object) -> Iterator[Path]:
    if isinstance(part, Path):
        yield part
    elif isinstance(part, BaseModel | Mapping):
        yield from named_files(list(dict(part).values()))
    elif isinstance(part, list | tuple):
        for each in part:
            yield from named_files(each)


def is_there(path: Path) -> bool:
    """A name with a `*` is there if anything matches it."""
    pattern = "*".join(map(glob.escape, str(path).split("*")))
    return next(glob.iglob(pattern, recursive=True), None) is not None  # noqa: PTH207

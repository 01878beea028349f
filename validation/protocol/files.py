"""The files that a protocol, or a part of one, names."""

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

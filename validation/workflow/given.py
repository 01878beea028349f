"""A protocol in any form that Python may give it. One that is no file becomes YAML, so all are read in one way."""

import os
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from pydantic import BaseModel

from device.errors import InputError
from device.files import safe_name
from validation.protocol.base import Protocol
from validation.protocol.text import MAX_BYTES, MAX_DEPTH, Located, parse_yaml
from validation.studies import outline_of, protocol_of, read_outline

IN_MEMORY = Path("<protocol>")
"""Stands for its file, so the paths in it start at the working folder."""
FRAME_ENDING = ".dataframe.jsonl"

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class GivenProtocol:
    path: Path
    text: bytes
    document: dict[str, Any]
    frames: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By the file name that stands for each in the text."""


AnyProtocol = str | os.PathLike[str] | Mapping[str, Any] | Protocol


def given(protocol: AnyProtocol) -> GivenProtocol:
    if isinstance(protocol, str | os.PathLike):
        path = Path(protocol)
        document = read_outline(path)
        return GivenProtocol(path, path.read_bytes(), document)
    if not isinstance(protocol, Mapping | Protocol):
        raise InputError(f"A protocol is a path, a dict or a model, and this is a {type(protocol).__name__}.")
    frames: dict[str, pd.DataFrame] = {}
    text = yaml.safe_dump(_plain(protocol, (), frames), sort_keys=False, allow_unicode=True, width=120).encode()
    if len(text) > MAX_BYTES:
        raise InputError(f"The protocol is over {MAX_BYTES:,} bytes long. Give a long list of ids as a table.")
    return GivenProtocol(IN_MEMORY, text, outline_of(_by_keys(parse_yaml(text, IN_MEMORY), ()), IN_MEMORY), frames)


def load(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A protocol file as a dict that can be changed and run. Its paths are made to start at the working folder."""
    document: dict[str, Any] = _plain(protocol_of(read_outline(Path(path)), Path(path)), (), {})
    return document


def _plain(value: object, keys: Keys, frames: dict[str, pd.DataFrame]) -> Any:
    if len(keys) > MAX_DEPTH:
        raise InputError(f"{_place(keys[:3])}: nested deeper than {MAX_DEPTH} levels.")
    match value:
        case pd.DataFrame() | pd.Series() if keys[-1:] == ("file",):
            return _file_name(pd.DataFrame(value), keys, frames)
        case pd.DataFrame():
            raise InputError(f"{_place(keys)}: a DataFrame stands in place of a table's `file`, beside its `id`.")
        case pd.Series() | np.ndarray() if pd.api.types.is_bool_dtype(value) and value.size > 2:
            raise InputError(f"{_place(keys)}: this takes values, and a mask would match none. Filter the DataFrame.")
        case BaseModel():
            fields = type(value).model_fields
            stated = [name for name in fields if name in value.model_fields_set]
            return _plain({fields[name].alias or name: getattr(value, name) for name in stated}, keys, frames)
        case Mapping():
            plain = {_scalar(key, keys): _plain(each, (*keys, str(key)), frames) for key, each in value.items()}
            if len(plain) < len(value):
                raise InputError(f"{_place(keys)}: a key is given twice.")
            return plain
        case np.ndarray(ndim=0):
            return _plain(value[()], keys, frames)
        case Set():
            return _plain(sorted(value, key=str), keys, frames)
        case Collection() if not isinstance(value, str | bytes):
            return [_plain(each, (*keys, place), frames) for place, each in enumerate(value)]
        case _:
            return _scalar(value, keys)


def _scalar(value: object, keys: Keys) -> object:
    match value:
        case Enum():
            return _scalar(value.value, keys)
        case np.floating():
            return float(str(value))  # a float32 of 0.3 is 0.3
        case np.datetime64():
            return _scalar(pd.Timestamp(value), keys)
        case datetime(tzinfo=None) if pd.notna(value) and value.time() == time.min:
            return str(value.date())  # as a column of days reads
        case np.generic():
            return _scalar(value.item(), keys)
        case None | bool():
            return value
        case int():
            return int(value)
        case float():
            return float(value)
        case str() | Decimal() | date():
            return str(value)
        case os.PathLike():
            return Path(value).as_posix()
        case _:
            raise InputError(f"{_place(keys)}: a protocol cannot hold a {type(value).__name__}.")


def _file_name(frame: pd.DataFrame, keys: Keys, frames: dict[str, pd.DataFrame]) -> str:
    """Equal frames are one file, so that a column which is both the reference and the answer is still noticed."""
    for name, other in frames.items():
        if frame.index.names == other.index.names and frame.equals(other):
            return name
    name = safe_name(".".join(map(str, keys[:-1])), 100) + FRAME_ENDING
    if name.casefold() in map(str.casefold, frames):
        name = f"{len(frames)}.{name}"
    frames[name] = frame
    return name


def _by_keys(value: Any, keys: Keys) -> Any:
    """For messages, each text knows its keys in place of its line, which the user has never seen."""
    if isinstance(value, dict):
        return {_by_keys(key, (*keys, key)): _by_keys(each, (*keys, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [_by_keys(each, (*keys, place)) for place, each in enumerate(value)]
    return value if value is None else Located.at(value, _place(keys))


def _place(keys: Keys) -> str:
    return "protocol" + "".join(f"[{key}]" if isinstance(key, int) else f'["{key}"]' for key in keys)

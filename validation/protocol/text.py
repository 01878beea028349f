"""YAML as plain text: every scalar stays a string, and remembers the line it stood on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import yaml

from device.errors import InputError
from device.files import read_small

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000


class Located(str):
    """Text that knows where it was written, for messages about it."""

    place: str

    @classmethod
    def at(cls, text: str, place: str) -> Self:
        located = cls(text)
        located.place = place
        return located


class LocatedNumber(float):
    place: str


def place_of(text: str | float) -> str:
    """The `file, line n: ` that opens a message about this text, if it came from a file."""
    return f"{text.place}: " if isinstance(text, Located | LocatedNumber) else ""


def load_yaml(path: Path) -> Any:
    return parse_yaml(read_small(path, MAX_BYTES), path)


def parse_yaml(content: bytes, path: Path) -> Any:
    """`path` is for messages."""
    try:
        source = content.decode("utf-8-sig")
        _check_extent(source, path)
        root = yaml.compose(source, yaml.BaseLoader)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}, line 1: expected lines of the form `key: value`.")
    return _plain(root, path, iter(range(MAX_VALUES)), depth=0)


def _check_extent(source: str, path: Path) -> None:
    """Composing recurses and keeps all, so depth and length are checked on the flat stream of events first."""
    depth = values = 0
    for event in yaml.parse(source, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        values += isinstance(event, yaml.NodeEvent)
        if depth > MAX_DEPTH or values > MAX_VALUES:
            line = event.start_mark.line + 1 if event.start_mark else 1
            cause = f"nested deeper than {MAX_DEPTH} levels" if depth > MAX_DEPTH else f"over {MAX_VALUES:,} values"
            raise InputError(f"{path}, line {line}: {cause}.")


def _plain(node: yaml.Node, path: Path, budget: Iterator[int], depth: int) -> Any:
    place = f"{path}, line {node.start_mark.line + 1}"
    if next(budget, None) is None or depth > MAX_DEPTH:
        raise InputError(f"{place}: expands past the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
    if isinstance(node, yaml.ScalarNode):
        absent = node.style is None and node.value in ("", "~", "null")
        return None if absent else Located.at(node.value, place)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, path, budget, depth + 1) for item in node.value]
    mapping: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{path}, line {line}: a key must be plain text.")
        if key.value in lines:
            raise InputError(f'{path}, line {line}: "{key.value}" is given twice (first on line {lines[key.value]}).')
        lines[key.value] = line
        mapping[Located.at(key.value, f"{path}, line {line}")] = _plain(value, path, budget, depth + 1)
    return mapping

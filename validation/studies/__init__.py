"""One package per kind of protocol, each with a `STUDY`."""

import pkgutil
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from device.errors import InputError
from validation.protocol.reading import validate
from validation.protocol.text import load_yaml, place_of
from validation.wording import did_you_mean, listed

if TYPE_CHECKING:
    from validation.protocol.base import Protocol
    from validation.studies.study import AnyStudy

KINDS = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)


def study_of(kind: str) -> "AnyStudy":
    if kind not in KINDS:
        raise InputError(
            f'{place_of(kind)}"{kind}" is not a kind of protocol.{did_you_mean(kind, KINDS)} '
            f"The kinds are {listed(KINDS, len(KINDS))}."
        )
    study: AnyStudy = import_module(f"{__name__}.{kind}").STUDY
    return study


def read_protocol(path: Path) -> "Protocol":
    return checked(protocol_of(read_outline(path), path))


def read_outline(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. `greyzone init clinical` writes a protocol to start from.")
    return outline_of(load_yaml(path), path)


def outline_of(document: dict[str, Any], path: Path) -> dict[str, Any]:
    if not isinstance(document.get("kind"), str):
        raise InputError(f'{path}, line 1: "kind" is required. The kinds are {listed(KINDS, len(KINDS))}.')
    return document


def protocol_of(document: dict[str, Any], path: Path, resolved: Any = None) -> "Protocol":
    """`resolved` is the same protocol with the defaults of the day on which it was locked or run."""
    protocol: Protocol = validate(document, study_of(document["kind"]).protocol, path, resolved)
    return protocol


def resolve(document: dict[str, Any], resolved: Any = None) -> Any:
    """The protocol with every default written out, and its paths as they were written."""
    return protocol_of(document, Path(), resolved).model_dump(mode="json", by_alias=True)


def checked(protocol: "Protocol") -> "Protocol":
    if problems := [*protocol.problems(), *protocol.accept_problems()]:
        raise InputError(*problems)
    return protocol

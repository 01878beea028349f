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
    from validation.studies.study import Study

KINDS = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)


def study_of(kind: str) -> "Study[Any, Any, Any]":
    if kind not in KINDS:
        raise InputError(
            f'{place_of(kind)}"{kind}" is not a kind of protocol.{did_you_mean(kind, KINDS)} '
            f"The kinds are {listed(KINDS, len(KINDS))}."
        )
    study: Study[Any, Any, Any] = import_module(f"{__name__}.{kind}").STUDY
    return study


def read_protocol(path: Path) -> "Protocol":
    if not path.is_file():
        raise InputError(f"{path}: no such file. `greyzone init clinical` writes a protocol to start from.")
    document = load_yaml(path)
    if not isinstance(document.get("kind"), str):
        raise InputError(f'{path}, line 1: "kind" is required. The kinds are {listed(KINDS, len(KINDS))}.')
    protocol: Protocol = validate(document, study_of(document["kind"]).protocol, path)
    if problems := list(protocol.problems()):
        raise InputError(*problems)
    return protocol

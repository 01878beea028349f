"""What is measured: one package per type of biomarker.

A kind of study asks one ability of an endpoint. The module of that name here is its interface, and the module of that
name in an endpoint's package gives a `BIOMARKER` that implements it.
"""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from validation.protocol.variants import Variants
from validation.wording import did_you_mean, listed

ENDPOINTS = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
DEFAULT = "binary"


def able_to(ability: str) -> Variants:
    """For a protocol's biomarkers: each is read by the endpoint that its `type` names."""

    def able() -> list[str]:
        return [name for name in ENDPOINTS if find_spec(f"{__name__}.{name}.{ability}")]

    def model(name: str) -> type[BaseModel]:
        found: type[BaseModel] = import_module(f"{__name__}.{name}.{ability}").BIOMARKER
        return found

    def choose(section: Mapping[str, Any]) -> type[BaseModel]:
        name = str(section.get("type", DEFAULT))
        if name not in ENDPOINTS:
            raise ValueError(f'"{name}" is not a type.{did_you_mean(name, ENDPOINTS)} They are {listed(ENDPOINTS)}')
        if not find_spec(f"{__name__}.{name}.{ability}"):
            raise ValueError(f"a {ability} study takes the types {listed(able())}, and not {name}")
        return model(name)

    return Variants(choose, lambda: [model(name) for name in able()])


def write_samples(name: str, folder: Path) -> None:
    """The synthetic inputs of the endpoint's ready-made protocol."""
    import_module(f"{__name__}.{name}.samples").write_samples(folder)

"""The base of every model that crosses a boundary."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


class Frozen(BaseModel):
    """Immutable, and strict about unknown fields. A field's docstring is its published description."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


IF_SET = Field(exclude_if=lambda value: not value)
"""Marks a field that is written only where it is used, so that a file which does not use it keeps its digest."""


def _beside_document(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path


LocalPath = Annotated[Path, AfterValidator(_beside_document)]
"""A path relative to the document that names it."""

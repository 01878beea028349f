"""What both a protocol that trains and a bundle's specification say about a model."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, GetJsonSchemaHandler, GetPydanticSchema
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from device.schema import Frozen, LocalPath
from device.settings import Positive

T = TypeVar("T")


def _none(value: Any) -> Any:
    return None if value == "none" else value


def _or_the_word(schema: CoreSchema, describe: GetJsonSchemaHandler) -> JsonSchemaValue:
    return {"anyOf": [*describe(schema)["anyOf"], {"const": "none"}]}


OrNone = Annotated[T | None, BeforeValidator(_none), GetPydanticSchema(get_pydantic_json_schema=_or_the_word)]
"""The word `none` stands for nothing."""
Argument = Annotated[int | float | bool | tuple[int, ...] | str, Field(union_mode="left_to_right")]


class StainSpec(Frozen):
    method: Literal["macenko"] = "macenko"
    reference: LocalPath
    """The slide whose colours all others are given."""
    mpp: Positive | None = None
    """Its true microns per pixel, if the file is wrong or silent."""

"""The kinds of value that protocols are made of."""

import codecs
import re
from decimal import Decimal
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from validation.protocol.text import Located, LocatedNumber

T = TypeVar("T")


def _keep_place(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    check(value)
    return value


def _keep_line(value: Any, check: ValidatorFunctionWrapHandler) -> float:
    number: float = check(value)
    if isinstance(value, Located):
        number = LocatedNumber(number)
        number.place = value.place
    return number


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _or_one_item(schema: CoreSchema, describe: GetJsonSchemaHandler) -> JsonSchemaValue:
    as_list = describe(schema)
    return {"anyOf": [as_list["items"], as_list]}


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f'"{name}" is not a text encoding. Examples: utf-8, utf-16, cp1252') from None
    return codecs.lookup(name).name


_OR_ONE_ITEM = GetPydanticSchema(get_pydantic_json_schema=_or_one_item)
Name = Annotated[str, Field(min_length=1, max_length=200), WrapValidator(_keep_place)]
"""An id, a column or another name. It keeps its line in the protocol, for `place_of`."""
Number = Annotated[float, WrapValidator(_keep_line)]
"""A number that keeps its line, for a check that depends on another section."""
Statement = Annotated[str, Field(pattern=r"\S")]
Several = Annotated[list[T], Field(min_length=1), BeforeValidator(_as_list), _OR_ONE_ITEM]
"""A list, or its only item."""
Pattern = Annotated[str, AfterValidator(_pattern)]
Encoding = Annotated[str, AfterValidator(_encoding)]
Share = Annotated[Decimal, Field(ge=0, le=1, max_digits=20)]
"""An exact decimal from 0 to 1."""
Confidence = Annotated[float, Field(ge=0.5, lt=1)]

"""A section of a protocol whose keys depend on what it says: a biomarker on its `type`, a device on its source."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import GenericAlias
from typing import Any

from pydantic import BaseModel, GetCoreSchemaHandler, GetJsonSchemaHandler, TypeAdapter
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticKnownError, core_schema


@dataclass(frozen=True)
class Variants:
    """Goes into `Annotated`. Unlike a union, it imports only the model that a protocol uses."""

    choose: Callable[[Mapping[str, Any]], type[BaseModel]]
    """Raises a ValueError if no model fits."""
    every: Callable[[], Sequence[type[BaseModel]]]

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        as_it_is = core_schema.plain_serializer_function_ser_schema(lambda section: section)
        return core_schema.with_info_plain_validator_function(self._validate, serialization=as_it_is)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        one_of_each: Any = GenericAlias(tuple, tuple(self.every()))
        return {"anyOf": handler(TypeAdapter(one_of_each).core_schema)["prefixItems"]}

    def _validate(self, section: Any, info: core_schema.ValidationInfo) -> BaseModel:
        if isinstance(section, BaseModel):
            return section
        if not isinstance(section, dict):
            raise PydanticKnownError("dict_type")
        model = self.choose(section)
        # A key of another variant says nothing if it is left empty.
        said = {key: value for key, value in section.items() if value is not None or key in model.model_fields}
        return model.model_validate(said, context=info.context)

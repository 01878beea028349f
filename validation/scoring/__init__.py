"""Where a device's answers come from: one package per source, named after its key in a protocol's `device`."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, Any

from validation.protocol.variants import Variants
from validation.scoring.stated import StatedDevice
from validation.wording import listed

SOURCES = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)


def device_model(source: str) -> type[StatedDevice]:
    found: type[StatedDevice] = import_module(f"{__name__}.{source}").DEVICE
    return found


def choose_device(section: Mapping[str, Any]) -> type[StatedDevice]:
    given = [source for source in SOURCES if section.get(source) is not None]
    # One source's name can be a further key of another, as `bundle` is of `features`.
    further = {key for source in given for key in device_model(source).model_fields if key != source}
    match [source for source in given if source not in further]:
        case [source]:
            return device_model(source)
        case _:
            raise ValueError(f"give exactly one of {listed(SOURCES)}")


AnyDevice = Annotated[StatedDevice, Variants(choose_device, lambda: list(map(device_model, SOURCES)))]

"""The data behind a component, as a specification declares it."""

from typing import Annotated

from pydantic import BeforeValidator

from device.schema import Frozen, LocalPath
from validation.protocol.tables import Table, TrainingId

_Listed = BeforeValidator(lambda value: [] if value == "none" else [value] if isinstance(value, str) else value)
Ids = Annotated[list[TrainingId] | Table, _Listed]
Paths = Annotated[list[LocalPath], _Listed]


class DevelopmentSpec(Frozen):
    """What a component was developed on. Leave a key out if it is not known, and write `none` if there was none."""

    cases: Ids | None = None
    """Case ids, or a table of them."""
    sites: Ids | None = None
    """Labs, as the case tables of studies will name them."""
    slides: Paths | None = None
    """Slides, or folders of them."""

"""`kind: thresholds`: a run that only fits."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from validation.endpoints import able_to
from validation.endpoints.thresholds import Fittable
from validation.protocol.cohort import CohortProtocol
from validation.protocol.fields import Name
from validation.protocol.text import place_of
from validation.protocol.thresholds import ThresholdMethod
from validation.scoring import AnyDevice


class ThresholdsProtocol(CohortProtocol):
    """Fits thresholds on all of its cases, and tests nothing. Other protocols take them with `thresholds_from`."""

    kind: Literal["thresholds"]
    device: AnyDevice
    """The model whose scores are to be cut."""
    biomarkers: dict[Name, Annotated[Fittable, able_to("thresholds")]] = Field(min_length=1)
    """By name."""
    thresholds: ThresholdMethod
    """How they are fitted: `empirical` or `guaranteed`."""

    @property
    def fits(self) -> bool:
        return self.thresholds.fits

    def problems(self) -> Iterator[str]:
        yield from self.device.problems(self.biomarkers, self.cases)
        if not self.fits:
            yield f"{place_of(self.id)}this kind fits thresholds, so their method is empirical or guaranteed."
        if not self.device.has_scores:
            yield f"{place_of(self.id)}thresholds are fitted to scores, and the device gives only calls."

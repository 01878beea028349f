"""A device as a reviewer wants it described."""

from device.schema import Frozen
from validation.protocol.fields import Statement


class DeviceDescription(Frozen):
    """The report prints each of these, or says that it is not stated."""

    summary: Statement | None = None
    """What the device does, in a sentence or two."""
    networks: Statement | None = None
    """Such as "a ResNet-34 for each biomarker"."""
    tiles: Statement | None = None
    """Their size, and how they are chosen."""
    resolution: Statement | None = None
    """Such as "0.5 µm per pixel (20x)"."""
    stain_handling: Statement | None = None
    """Any normalisation of colour."""
    pooling: Statement | None = None
    """How the results of tiles become that of a slide."""
    development_data: Statement | None = None
    """The cases, sites and years that it was trained and tuned on."""


class DescribedDevice(Frozen):
    description: DeviceDescription | Statement | None = None
    """For the report: a few sentences, or a text under each heading. A bundle describes its own workings."""

    @property
    def described(self) -> DeviceDescription:
        if isinstance(self.description, DeviceDescription):
            return self.description
        return DeviceDescription(summary=self.description)

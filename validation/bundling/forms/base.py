"""What every form provides."""

from abc import abstractmethod
from pathlib import Path

from pydantic import field_validator

from device.bundle import Weights
from device.errors import InputError
from device.schema import Frozen
from device.scorer import Head, Output, TileNetwork
from device.settings import Colour, Feeding, Tiles


class NetworkForm(Frozen):
    """Networks that take tiles."""

    @abstractmethod
    def networks(self, weights: Weights) -> list[tuple[Path, TileNetwork]]:
        """Each with the file that it came from, whose bytes are added to `weights`."""

    def own_tiles(self) -> Tiles | None:
        """The tiles that its files say it was trained on."""
        return None

    def own_outputs(self, negative: Output, positive: Output) -> list[Output]:
        """What its outputs stand for, where the specification does not say."""
        return [negative, positive]


class HeadForm(Frozen):
    """A network that takes the features of all of a slide's tiles."""

    @abstractmethod
    def head(self, weights: Weights) -> tuple[Path, Head, int | None]:
        """With the file that it came from, and the features that it takes for each tile, if the file says."""


class FeedingSpec(Feeding):
    @field_validator("mean", "std")
    @classmethod
    def _from_0_to_1(cls, colour: Colour) -> Colour:
        if max(colour) > 1:
            scaled = ", ".join(f"{value / 255:.4g}" for value in colour)
            raise ValueError(f"pixels are on a scale of 0 to 1 here, not 0 to 255. Divide by 255: [{scaled}]")
        if min(colour) < 0:
            raise ValueError("pixels are on a scale of 0 to 1, so this cannot be negative")
        return colour

    @property
    def feeding(self) -> Feeding:
        return Feeding(**{name: getattr(self, name) for name in Feeding.model_fields})


def read_file(file: Path) -> bytes:
    if not file.is_file():
        raise InputError(f"{file} does not exist. Paths are relative to the specification.")
    return file.read_bytes()

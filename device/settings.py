"""Everything that decides which pixels a network sees."""

from typing import Annotated, Literal

from pydantic import Field

from device.schema import Frozen

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Colour = tuple[float, float, float]


class Tiles(Frozen):
    """A grid of squares that starts at the slide's top left corner."""

    size: int = Field(default=256, ge=16, le=2048)
    """Pixels a side, as the network sees them."""
    mpp: float = Field(default=0.5, ge=0.05, le=40)
    """Microns per pixel, as the network sees them."""
    minimum: int = Field(default=10, ge=1)
    """With fewer usable tiles a slide has no result."""
    tolerance: float = Field(default=0.025, ge=0, le=0.2)
    """A resolution that differs by no more than this share counts as the same, and is not resampled."""
    max_enlargement: float = Field(default=1.25, ge=1)
    """A slide whose pixels would have to be enlarged by more than this is too coarse."""


class Quality(Frozen):
    """The limits of the checks on tiles and slides."""

    min_deviation: float = Field(default=4.0, ge=0)
    """A tile whose grey levels have a lower standard deviation is background."""
    min_tissue: Share = 0.25
    """So is a tile with a smaller share of stained pixels."""
    max_pen: Share = 0.1
    """A tile with a larger share of ink is left out."""
    min_focus: float = Field(default=0.2, ge=0)
    """A tile with a lower ratio of fine to coarse detail is blurred, and left out."""
    max_blurred: Share = 0.5
    """A slide with a larger share of blurred tiles in its tissue has no result."""
    max_corrupt: Share = 0.05
    """Nor has one with a larger share of undecodable tiles among those that may hold tissue."""
    min_he: Share = 0.5
    """Nor has one with a smaller share of tissue pixels whose optical density is greatest in green."""


class StainProfile(Frozen):
    """The colours of one slide."""

    haematoxylin: Colour
    """Optical density in red, green and blue, as a unit vector."""
    eosin: Colour
    strength: tuple[Positive, Positive]
    """The 99th percentile of the concentration of each."""
    white: Positive = 240.0
    """The grey level of the light that passes no stain."""


class Stain(Frozen):
    """Normalisation of colour and brightness to those of a reference slide."""

    method: Literal["macenko"] = "macenko"
    reference: StainProfile
    slide_hash: Sha256 | None = None
    """The slide that the reference was taken from."""


class Preprocessing(Frozen):
    tiles: Tiles = Tiles()
    quality: Quality = Quality()
    icc: Literal["ignore", "apply"] = "ignore"
    """`apply` converts to sRGB through the slide's colour profile, if it has one."""
    stain: Stain | None = None

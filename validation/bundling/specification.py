"""The file that `greyzone bundle create` reads."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from device.decision import Thresholds
from device.early import EarlyCalls
from device.examples import MAX_TOLERANCE, TOLERANCE
from device.schema import Frozen, LocalPath
from device.settings import Positive, Quality, Share, Tiles
from validation.bundling.development import DevelopmentSpec, Paths
from validation.bundling.models import AnyModel, AnyTileModel
from validation.protocol.fields import Name, Several, Statement
from validation.protocol.networks import OrNone, StainSpec


class TumourSpec(Frozen):
    """A tumour model: that of another bundle, or weights with their own settings."""

    bundle: LocalPath | None = None
    model: AnyTileModel | None = None
    tiles: Tiles | None = None
    """By default, those of the biomarkers, or those that a WSInfer model names."""
    stain: OrNone[StainSpec] = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.bundle) == bool(self.model) or (self.bundle and (self.tiles or self.stain)):
            raise ValueError("give either bundle alone, or model with any tiles and stain")
        return self


class BiomarkerSpec(Frozen):
    model: AnyModel
    thresholds: Thresholds = Thresholds()
    """Without any, every call is indeterminate until a study fits them."""
    negative_only: bool | None = None
    """Never called positive. By default, true if there is a negative threshold and no positive one."""
    threshold_development: DevelopmentSpec = DevelopmentSpec()


class ReducedPrecisionSpec(Frozen):
    slides: Paths = Field(default_factory=list)
    """Typical slides, or folders of them, on which to measure the error. By default, the stain reference."""
    mpp: Positive | None = None
    """Their true microns per pixel, if the files are wrong or silent."""


class ExampleSpec(Frozen):
    """An input, with the scores that the owner's own pipeline gave for it."""

    tile: LocalPath | None = None
    """A picture of one tile, as it is before any resizing and after any stain normalisation."""
    tiles: Several[LocalPath] | None = None
    """Such pictures, or folders of them, that were scored together as one slide."""
    slide: LocalPath | None = None
    """A slide, or an h5 file of its features."""
    mpp: Positive | None = None
    """The slide's true microns per pixel, if the file is wrong or silent."""
    scores: dict[Name, Share] = Field(min_length=1)
    """By biomarker."""
    tolerance: float = Field(default=TOLERANCE, gt=0, le=MAX_TOLERANCE)
    """The largest difference that counts as the same score."""

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if sum(map(bool, (self.tile, self.tiles, self.slide))) != 1 or (self.mpp and not self.slide):
            raise ValueError("give one of tile, tiles and slide. Only a slide has an mpp")
        return self

    @property
    def source(self) -> Path:
        return next(path for path in (self.tile, self.slide, *(self.tiles or ())) if path)


class Specification(Frozen):
    name: Name
    version: Name
    intended_use: Statement
    synthetic: bool = False
    """Made from synthetic data, so that its calls say nothing about patients."""
    tiles: Tiles
    quality: Quality = Quality()
    icc: Literal["ignore", "apply"] = "ignore"
    stain: OrNone[StainSpec]
    tumour: OrNone[TumourSpec]
    biomarkers: dict[Name, BiomarkerSpec] = Field(default_factory=dict)
    early_calls: OrNone[EarlyCalls] = None
    reduced_precision: OrNone[ReducedPrecisionSpec] = ReducedPrecisionSpec()
    """`none` keeps the bundle in full precision everywhere."""
    examples: list[ExampleSpec] = Field(default_factory=list, max_length=200)
    """The bundle must give these scores. They stay in it as a self-test."""

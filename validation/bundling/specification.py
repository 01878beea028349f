"""The file that `greyzone bundle create` reads."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from device.decision import Thresholds
from device.early import EarlyCalls
from device.schema import Frozen, LocalPath
from device.scorer import Aggregator, Architecture, Mean, Output
from device.settings import Positive, Quality, Share, Tiles
from validation.protocol.fields import Name, Several, Statement
from validation.protocol.networks import Argument, OrNone, StainSpec
from validation.protocol.tables import Table, TrainingId

_Listed = BeforeValidator(lambda value: [] if value == "none" else [value] if isinstance(value, str) else value)
Ids = Annotated[list[TrainingId] | Table, _Listed]


class DevelopmentSpec(Frozen):
    """What a component was developed on. Leave a key out if it is not known, and write `none` if there was none."""

    cases: Ids | None = None
    """Case ids, or a table of them."""
    sites: Ids | None = None
    """Labs, as the case tables of studies will name them."""
    slides: Annotated[list[LocalPath], _Listed] | None = None
    """Slides, or folders of them."""


class NetworksSpec(Architecture):
    weights: Several[LocalPath]
    """A timm state dict in safetensors. Several make an ensemble."""
    arguments: dict[str, Argument] = Field(default_factory=dict)
    """Passed on to timm, such as `img_size` for a vision transformer."""
    min_invasive: Share = 0.5
    development: DevelopmentSpec = DevelopmentSpec()


class ModelSpec(NetworksSpec):
    outputs: Several[Output] = Field(default=["negative", "positive"])
    """What each logit stands for, in order."""
    aggregator: Aggregator = Mean()


class TumourModelSpec(NetworksSpec):
    outputs: Several[Output] = Field(default=["other", "tumour"])
    """What each logit stands for, in order."""


class TumourSpec(Frozen):
    """A tumour model: that of another bundle, or weights with their own settings."""

    bundle: LocalPath | None = None
    model: TumourModelSpec | None = None
    tiles: Tiles | None = None
    """By default, those of the biomarkers."""
    stain: OrNone[StainSpec] = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.bundle) == bool(self.model) or (self.bundle and (self.tiles or self.stain)):
            raise ValueError("give either bundle alone, or model with any tiles and stain")
        return self


class BiomarkerSpec(Frozen):
    model: ModelSpec
    thresholds: Thresholds = Thresholds()
    """Without any, every call is indeterminate until a study fits them."""
    negative_only: bool | None = None
    """Never called positive. By default, true if there is a negative threshold and no positive one."""
    threshold_development: DevelopmentSpec = DevelopmentSpec()


class ReducedPrecisionSpec(Frozen):
    slides: Annotated[list[LocalPath], _Listed] = Field(default_factory=list)
    """Typical slides, or folders of them, on which to measure the error. By default, the stain reference."""
    mpp: Positive | None = None
    """Their true microns per pixel, if the files are wrong or silent."""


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

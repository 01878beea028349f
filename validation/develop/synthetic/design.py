"""What a synthetic cohort is asked to hold."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from device.schema import Frozen

Biomarker = Literal["ER", "PR", "HER2"]
BIOMARKERS: tuple[Biomarker, ...] = ("ER", "PR", "HER2")

MPP = 1.0
"""Microns per pixel of every synthetic slide. A nucleus is about 8 pixels wide, so 64 px tiles are enough."""


class Site(Frozen):
    """A laboratory. Its stain follows from its name."""

    name: str = Field(pattern=r"^[A-Za-z0-9]+$")
    cases: PositiveInt
    swelling: PositiveFloat = 1.0
    """How much its fixation enlarges nuclei. A shift that stain normalisation cannot undo."""


class Design(Frozen):
    sites: tuple[Site, ...] = Field(min_length=1)
    seed: int = 0
    side: int = Field(default=640, ge=256, le=8192)
    """Width and height of a slide in pixels."""
    prevalence: dict[Biomarker, float] = Field(default={"ER": 0.7, "PR": 0.6, "HER2": 0.25})
    separation: dict[Biomarker, float] = Field(default={"ER": 2.6, "PR": 2.0, "HER2": 2.0})
    """Standard deviations between the morphology of the classes. No model beats an AUC of Phi(separation / sqrt 2)."""
    second_slides: float = Field(default=0.1, ge=0, le=1)
    """Share of cases with two slides."""
    unusable: float = Field(default=0.03, ge=0, le=1)
    """Share of slides that are blank, out of focus or cut short."""
    patchy: bool = False
    """Only part of a positive tumour expresses the biomarker, and only that part looks positive."""
    ihc: tuple[Biomarker, ...] = ()
    """Biomarkers that get an IHC serial section beside each slide."""

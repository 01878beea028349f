"""Everything that the report of a clinical study shows."""

from device.schema import Frozen
from validation.analysis.flow import RawValue, RowOutcome
from validation.analysis.power import CriterionPower
from validation.analysis.results import Results
from validation.analysis.slides import GalleryRow, SlideQuality
from validation.endpoints.clinical import Accounting


class ListedCase(Frozen):
    """A test case that a lab must look at again."""

    biomarker: str
    case_id: str
    reference: str
    result: str
    """The call, or else the value."""


class ClinicalResults(Results):
    biomarkers: dict[str, Accounting]
    """Each with all that its endpoint adds."""
    groups: dict[str, list[str]]
    """The groups of each factor, in order."""
    values: list[RawValue]
    rows: list[RowOutcome]
    power: list[CriterionPower]
    sites: int
    """How many gave test cases, as far as that is recorded."""
    discordant: list[ListedCase] | None = None
    """For the short form, as are the cases with no definite result."""
    undecided: list[ListedCase] | None = None
    quality: SlideQuality | None = None
    gallery: list[GalleryRow] = []

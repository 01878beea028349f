"""Everything that the report of a clinical study shows."""

from validation.analysis.flow import RawValue, RowOutcome
from validation.analysis.results import Results
from validation.analysis.slides import GalleryRow, SlideQuality
from validation.endpoints.clinical import Accounting
from validation.studies.clinical.power import CriterionPower


class ClinicalResults(Results):
    biomarkers: dict[str, Accounting]
    """Each with all that its endpoint adds."""
    groups: dict[str, list[str]]
    """The groups of each factor, in order."""
    values: list[RawValue]
    rows: list[RowOutcome]
    power: list[CriterionPower]
    quality: SlideQuality | None = None
    gallery: list[GalleryRow] = []

"""`device: {bundle}`: a frozen bundle, which scores slides through the same API as in the lab."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from device.schema import LocalPath as LocalPath
from validation.cohort.inputs import Inputs
from validation.endpoints.endpoint import Endpoint
from validation.findings import Finding as Finding
from validation.findings import finding as finding
from validation.protocol.tables import CaseTable as CaseTable
from validation.protocol.tables import SlideTable
from validation.protocol.text import place_of as place_of
from validation.record.devices import Tested as Tested
from validation.scoring.bundle.stated import StatedBundle
from validation.scoring.source import Source


class BundleDevice(StatedBundle):
    slides: SlideTable
    """The slides for it to score."""

    source: ClassVar[str] = "bundle"

    @property
    def table(self) -> SlideTable:
        return self.slides

    def open(self, biomarkers: Mapping[str, Endpoint], inputs: Inputs, columns: Iterable[str] = ()) -> Source:
        from validation.scoring.bundle.source import BundleSource  # a report needs nothing that reads slides

        return BundleSource.open(self, self.slides, biomarkers, inputs, columns)


DEVICE = BundleDevice

"""`device: {bundle}`: a frozen bundle, which scores slides through the same API as in the lab."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

from device.schema import LocalPath
from validation.cohort.inputs import Inputs
from validation.endpoints.endpoint import Endpoint
from validation.findings import Finding, finding
from validation.protocol.tables import CaseTable, SlideTable
from validation.protocol.text import place_of
from validation.record.devices import Tested
from validation.scoring.source import Source
from validation.scoring.stated import StatedDevice


class BundleDevice(StatedDevice):
    bundle: LocalPath
    """A frozen bundle, which has its own name and version."""
    slides: SlideTable
    """The slides for it to score."""

    source: ClassVar[str] = "bundle"
    makes_calls: ClassVar[bool] = True
    reads_slides: ClassVar[bool] = True

    @property
    def table(self) -> SlideTable:
        return self.slides

    def open(self, biomarkers: Mapping[str, Endpoint], inputs: Inputs, columns: Iterable[str] = ()) -> Source:
        from validation.scoring.bundle.source import BundleSource  # a report needs nothing that reads slides

        return BundleSource.open(self, biomarkers, inputs, columns)

    def problems(self, biomarkers: Mapping[str, Endpoint], cases: CaseTable | None) -> Iterator[str]:
        for name, biomarker in biomarkers.items():
            if not biomarker.uses_thresholds:
                yield f"{place_of(name)}a bundle makes binary calls, and {name} is {biomarker.type}."

    def findings(self, tested: Tested) -> Iterator[Finding]:
        yield from super().findings(tested)
        if self.precision == "fast":
            yield finding("reduced-precision", role=tested.role)


DEVICE = BundleDevice

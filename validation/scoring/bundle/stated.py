"""What a protocol says of a bundle, whatever it is given to score."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from device.schema import LocalPath
from validation.endpoints.endpoint import Endpoint
from validation.findings import Finding, finding
from validation.protocol.tables import CaseTable
from validation.protocol.text import place_of
from validation.record.devices import Tested
from validation.scoring.stated import StatedDevice


class StatedBundle(StatedDevice):
    bundle: LocalPath
    """A frozen bundle, which has its own name and version."""

    makes_calls: ClassVar[bool] = True
    keeps_thresholds: ClassVar[bool] = True
    reads_slides: ClassVar[bool] = True

    @property
    def candidate_keys(self) -> tuple[str, ...]:
        return ("bundle",)

    def problems(self, biomarkers: Mapping[str, Endpoint], cases: CaseTable | None) -> Iterator[str]:
        for name, biomarker in biomarkers.items():
            if not biomarker.uses_thresholds:
                yield f"{place_of(name)}a bundle makes binary calls, and {name} is {biomarker.type}."

    def findings(self, tested: Tested) -> Iterator[Finding]:
        yield from super().findings(tested)
        if tested.unproven:
            yield finding("agreement-not-shown", role=tested.role, biomarkers=tested.unproven)
        if self.precision == "fast":
            yield finding("reduced-precision", role=tested.role)

"""The model under test as a protocol states it. Nothing here opens a file, so `analyse` may ask it too."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar, Literal

from validation.analysis.findings import about_independence
from validation.cohort.inputs import Inputs
from validation.endpoints.endpoint import Endpoint
from validation.findings import Finding
from validation.protocol.description import DescribedDevice
from validation.protocol.fields import Statement
from validation.protocol.tables import CaseTable, SpecimenTable
from validation.protocol.text import place_of
from validation.record.devices import Tested

if TYPE_CHECKING:
    from validation.scoring.source import Source


class StatedDevice(DescribedDevice):
    precision: Literal["full", "fast"] = "full"
    """`fast` scores as `predict` does by default, in reduced precision where a bundle and the hardware allow."""
    accept_shared_sites: Statement | None = None
    """A reason to test on labs that also gave training data. Without one, such a study is refused."""

    source: ClassVar[str]
    """The name of its package, and of its paragraph of methods in `reports/sources`."""
    has_scores: ClassVar[bool] = True
    makes_calls: ClassVar[bool] = False
    """It can make calls without thresholds from the protocol."""
    keeps_thresholds: ClassVar[bool] = False
    """It is studied at its own operating point. Only a study that derives a new device from it may set another."""
    reads_slides: ClassVar[bool] = False
    """It works during the run, so its answers are not at hand before."""

    @property
    @abstractmethod
    def table(self) -> SpecimenTable:
        """The table that lists its answers, or the slides that it reads."""

    @property
    @abstractmethod
    def candidate_keys(self) -> tuple[str, ...]:
        """Those of its keys that change from one candidate to the next, such as `scores.file`."""

    @abstractmethod
    def open(self, biomarkers: Mapping[str, Endpoint], inputs: Inputs, columns: Iterable[str] = ()) -> "Source":
        """Reads its table. `columns` are further ones to keep, as `column:NAME` of `specimens.frame`."""

    def problems(self, biomarkers: Mapping[str, Endpoint], cases: CaseTable | None) -> Iterator[str]:
        """What is wrong between this section and the others. Without `cases`, each of its rows counts by itself."""
        yield from ()

    def threshold_problems(self, biomarkers: Mapping[str, Endpoint]) -> Iterator[str]:
        """For the device that the biomarkers' thresholds are meant for."""
        for name, biomarker in biomarkers.items():
            if biomarker.stated_thresholds and not self.has_scores:
                yield f"{place_of(name)}{name} states thresholds, but the device gives only calls. Drop them."

    def unfitted_problems(self, biomarkers: Mapping[str, Endpoint]) -> Iterator[str]:
        """For a study that takes the device as it is."""
        for name, biomarker in biomarkers.items():
            if self.keeps_thresholds and biomarker.stated_thresholds:
                yield f"{place_of(name)}{name} is called as the device itself calls it, so drop its thresholds."
            if biomarker.uses_thresholds and not (self.makes_calls or biomarker.stated_thresholds):
                yield f"{place_of(name)}{name} needs thresholds."

    def findings(self, tested: Tested) -> Iterator[Finding]:
        """What a reader must know about answers that came this way."""
        return about_independence(tested, self.accept_shared_sites)

"""`device: {command}`: any program that is given a slide's path, and prints its answers."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import ClassVar

from pydantic import Field, PositiveFloat

from device.schema import LocalPath
from validation.cohort.inputs import Inputs
from validation.endpoints.endpoint import Endpoint
from validation.findings import Finding, finding
from validation.protocol.fields import Several
from validation.protocol.tables import CaseTable, SlideTable, TrainedOn
from validation.protocol.text import place_of
from validation.record.devices import Tested
from validation.scoring.declared import DeclaredDevice
from validation.scoring.source import Source

SLIDE, MPP = "{slide}", "{mpp}"
_TAKES_CODE = ("-c", "-lc", "-ec", "-Command", "--eval")
NOTICEABLE, SERIOUS = 1e-6, 0.01


class CommandDevice(DeclaredDevice):
    command: list[str] = Field(min_length=1)
    """The program and its arguments. `{slide}` becomes a slide's path, and `{mpp}` its stated resolution, if any.
    No shell reads them. It starts in the protocol's folder."""
    slides: SlideTable
    """The slides to give it. They may be files of any kind."""
    files: Several[LocalPath] | None = None
    """The files and folders that make up the model. They are hashed into its identity, so answers can be cached."""
    timeout: PositiveFloat = 3600
    """Seconds for one slide, after which it has no result."""
    workers: int = Field(1, ge=1, le=256)
    """How many slides it is given at a time, on this machine."""
    mpp: PositiveFloat | None = None
    """The micrometres per pixel at which it reads. A robustness study alters slides there, or else as they are."""
    failure_codes: list[float] | None = None
    """Numbers that it prints for no result, such as -1. An empty list states that every number is a score."""
    trained_on: TrainedOn = TrainedOn()
    """Without this, page one says that independence from training data is unverified."""

    source: ClassVar[str] = "command"
    makes_calls: ClassVar[bool] = True
    reads_slides: ClassVar[bool] = True

    @property
    def table(self) -> SlideTable:
        return self.slides

    @property
    def candidate_keys(self) -> tuple[str, ...]:
        return "version", "files", "trained_on"

    @property
    def training(self) -> TrainedOn:
        return self.trained_on

    def open(self, biomarkers: Mapping[str, Endpoint], inputs: Inputs, columns: Iterable[str] = ()) -> Source:
        from validation.scoring.command.source import CommandSource

        return CommandSource.open(self, biomarkers, inputs, columns)

    def problems(self, biomarkers: Mapping[str, Endpoint], cases: CaseTable | None) -> Iterator[str]:
        yield from super().problems(biomarkers, cases)
        here = place_of(self.name)
        if not any(SLIDE in argument for argument in self.command[1:]):
            yield f'{here}the command needs "{SLIDE}" among its arguments, in quotation marks.'
        if any(option in _TAKES_CODE and SLIDE in code and code != SLIDE for option, code in pairwise(self.command)):
            yield f"{here}a slide's name would become part of a script. Give {SLIDE} as an argument of its own."
        if self.slides.mpp and not any(MPP in argument for argument in self.command):
            yield f'{here}the slide table states resolutions, so the command needs "{MPP}" among its arguments.'

    def findings(self, tested: Tested) -> Iterator[Finding]:
        yield from super().findings(tested)
        if not self.files:
            yield finding("identity-declared", role=tested.role)
        if tested.repeat_gap > SERIOUS:
            yield finding("differs-from-itself", role=tested.role, slides=tested.repeats)
        elif tested.repeat_gap > NOTICEABLE:
            yield finding("varies-slightly", role=tested.role, slides=tested.repeats, gap=tested.repeat_gap)


DEVICE = CommandDevice

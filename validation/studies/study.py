"""What every kind of study is made of."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import pandas as pd
from pydantic import JsonValue

from validation.analysis.listings import Listing
from validation.analysis.results import Results
from validation.cohort.inputs import Inputs
from validation.findings import Finding
from validation.protocol.base import Protocol
from validation.record.corrections import Corrected
from validation.record.lock import LockFile
from validation.record.privacy import without_file_names
from validation.record.record import Record
from validation.record.tables import Tables
from validation.record.workspace import Workspace
from validation.scoring.source import Source


@dataclass(frozen=True)
class Plan:
    """A study's inputs, read and checked, and its sets. It holds no result, so it can be shown and locked."""

    cases: pd.DataFrame
    """At least `case_id, biomarker, set`."""

    @property
    def under_test(self) -> Source | None:
        """The model that the verdict is about, where it is a source."""
        return None

    def lacks(self) -> Sequence[str]:
        """The inputs that are not there yet, each as a message. `check` does without them, and nothing else does."""
        return ()


@dataclass(frozen=True)
class Prepared:
    """A protocol with its inputs read and its sets drawn: what `check` shows, `lock` fixes and `run` starts from."""

    path: Path
    text: bytes
    protocol: Protocol
    resolved: JsonValue
    """The protocol with every default written out."""
    study: "AnyStudy"
    inputs: "StudyInputs"
    plan: Plan
    branding: dict[str, bytes]
    lock: LockFile | None
    """Its own lock, if it has one."""
    members: Mapping[str, "Prepared"]

    def input_hashes(self) -> dict[str, str]:
        """As a lock or a record holds them."""
        hashes = self.hashes_by_name()
        private = {
            self.inputs.name(each.path.parent / name)
            for each in (self, *self.members.values())
            for name in each.inputs.private
        }
        return without_file_names(hashes, public=hashes.keys() - private)

    def hashes_by_name(self) -> dict[str, str]:
        """A suite's inputs are its members' protocols, and their inputs."""
        hashes = self.inputs.hashes()
        for member in self.members.values():
            theirs = {member.path.name: hashlib.sha256(member.text).hexdigest(), **member.hashes_by_name()}
            hashes |= {self.inputs.name(member.path.parent / name): digest for name, digest in theirs.items()}
        return hashes


@dataclass(frozen=True)
class Conclusion:
    """A record's protocol and tables, and what follows from them."""

    protocol: Protocol
    tables: Tables
    results: Results
    members: Mapping[str, "Conclusion"]
    corrected: Sequence[Corrected] = ()
    """For a record of an earlier release: the numbers that this one computes otherwise."""
    added: Sequence[Finding] = ()
    """For such a record: the findings that this release would add."""
    overturned: bool = False
    """The record passed, and with these it would not."""


@dataclass(frozen=True)
class Earlier:
    """The record of an earlier study, verified."""

    record: Record
    conclusion: Conclusion


class StudyInputs(Inputs):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.records: dict[str, Earlier] = {}
        """By the keys of the protocol's `record_files`."""


P = TypeVar("P", bound=Protocol)
L = TypeVar("L", bound=Plan)


@dataclass(frozen=True)
class Study(Generic[P, L]):
    protocol: type[P]
    plan: Callable[[P, StudyInputs], L]
    """Reads and checks every input, and notes each in `Inputs`. Scores nothing."""
    describe: Callable[[P, L], Iterable[Listing]]
    """For `greyzone check`."""
    collect: Callable[[P, L, Workspace], Mapping[str, pd.DataFrame]]
    """Does the work. Gives the record's tables by name, `cases` among them, and may add files to the workspace."""
    analyse: Callable[[P, Tables], Results]
    """Pure. `run` and `verify` both call it, on the tables as they read back from the record."""
    samples: Callable[[Path], None]
    """Writes into a folder the synthetic inputs that `protocols/KIND.yaml` names."""


@dataclass(frozen=True)
class Composite(Generic[P, L]):
    """A study that is made of others, and is handed them. Their records are in its own before it collects."""

    protocol: type[P]
    plan: Callable[[P, Mapping[str, Prepared]], L]
    describe: Callable[[P, L], Iterable[Listing]]
    collect: Callable[[P, L, Workspace], Mapping[str, pd.DataFrame]]
    analyse: Callable[[P, Tables, Mapping[str, Conclusion]], Results]
    samples: Callable[[Path], None]


AnyStudy = Study[Any, Any] | Composite[Any, Any]

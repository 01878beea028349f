"""A protocol with its inputs read and its sets drawn: what `check` shows, `lock` fixes and `run` starts from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from validation.cohort.inputs import Inputs
from validation.protocol.base import Protocol
from validation.record.branding import read_branding
from validation.studies import read_protocol, study_of
from validation.studies.study import Plan, Study


@dataclass(frozen=True)
class Prepared:
    path: Path
    text: bytes
    protocol: Protocol
    study: Study[Any, Any, Any]
    inputs: Inputs
    plan: Plan
    branding: dict[str, bytes]

    @property
    def members(self) -> dict[str, "Prepared"]:
        return self.plan.members if isinstance(self.plan, Composite) else {}

    def input_hashes(self) -> dict[str, str]:
        """A suite's inputs are its members' protocols, and their inputs."""
        hashes = self.inputs.hashes()
        for member in self.members.values():
            theirs = {member.path.name: hashlib.sha256(member.text).hexdigest(), **member.input_hashes()}
            hashes |= {self.inputs.name(member.path.parent / name): digest for name, digest in theirs.items()}
        return hashes


@dataclass(frozen=True)
class Composite(Plan):
    """The plan of a study that is made of others. Their records are written into its own before it collects."""

    members: dict[str, Prepared]


def prepare(path: Path) -> Prepared:
    protocol, text = read_protocol(path), path.read_bytes()
    study, inputs = study_of(protocol.kind), Inputs(path.parent)
    branding = read_branding(protocol.report, inputs)
    return Prepared(path, text, protocol, study, inputs, study.plan(protocol, inputs), branding)

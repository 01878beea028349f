"""A protocol with its inputs read and its sets drawn: what `check` shows, `lock` fixes and `run` starts from."""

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
        return self.plan.members if isinstance(self.plan, Several) else {}


@dataclass(frozen=True)
class Several(Plan):
    """The plan of a study that is made of others. Their records are written into its own before it collects."""

    members: dict[str, Prepared]


def prepare(path: Path) -> Prepared:
    protocol, text = read_protocol(path), path.read_bytes()
    study, inputs = study_of(protocol.kind), Inputs(path.parent)
    branding = read_branding(protocol.report, inputs)
    return Prepared(path, text, protocol, study, inputs, study.plan(protocol, inputs), branding)

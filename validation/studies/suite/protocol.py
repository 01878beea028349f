"""`kind: suite`: several protocols, one verdict, and requirements traced to their criteria."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import Field

from device.schema import Frozen, LocalPath
from validation.protocol.base import Protocol
from validation.protocol.criteria import unknown_name
from validation.protocol.fields import Name, Several, Statement
from validation.protocol.text import place_of


class Requirement(Frozen):
    id: Name
    """As in your requirements specification."""
    text: Statement
    """What the device must do."""
    evidence: dict[Name, Several[Name]] | None = None
    """By member, the ids of the criteria that show it. A requirement without any fails."""

    @property
    def cited(self) -> list[tuple[str, str]]:
        """Member and criterion."""
        return list(dict.fromkeys((member, id_) for member, ids in (self.evidence or {}).items() for id_ in ids))


class SuiteProtocol(Protocol):
    """It passes if every member passes and every requirement has evidence."""

    seed: int = Field(0, ge=0, lt=2**32)
    """Not used: each member has its own."""
    members: dict[Name, LocalPath] = Field(min_length=1, max_length=100)
    """Protocol files of any other kind, by a short name. They run in this order."""
    requirements: list[Requirement] = Field(min_length=1)
    """The rows of the traceability matrix."""

    @property
    def member_files(self) -> Mapping[str, Path]:
        return self.members

    def problems(self) -> Iterator[str]:
        for what, names in {
            "member": list(self.members),
            "requirement": [each.id for each in self.requirements],
        }.items():
            seen = set()
            for name in names:
                if name.casefold() in seen:
                    yield f'{place_of(name)}the {what} "{name}" is listed twice.'
                seen.add(name.casefold())
        for requirement in self.requirements:
            for member in requirement.evidence or {}:
                yield from unknown_name(member, "a member of this suite", self.members)

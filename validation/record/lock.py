"""A lock fixes a protocol, its inputs and its split before the run."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, ValidationError

from device.errors import InputError
from device.files import SIGNATURES, read_small
from device.schema import Frozen
from validation.record.fixed import Fixed, FixedData, in_both
from validation.record.formats import FORMAT, Format, first
from validation.record.manifest import Amendment
from validation.record.privacy import ALL_NAMES, stand_in, without_file_names

MAX_BYTES = 256_000_000


class PowerTable(Frozen):
    """As `check` showed it when the protocol was locked."""

    member: str
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


class Lock(Frozen):
    format: Format = FORMAT
    id: str
    time: AwareDatetime
    first_use: bool
    amendments: list[Amendment]
    evaluations: int = 0
    """How many runs the ledger held that had used its test cases."""
    awaited: list[str] = []
    """The inputs that were not there yet. If there are any, the first run fixes the data."""
    power: list[PowerTable] = []
    fixed: Fixed


@dataclass(frozen=True)
class LockFile:
    path: Path
    content: bytes
    lock: Lock

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def any_candidate(self) -> bool:
        return bool(self.lock.fixed.free)

    def holds(self, text: bytes) -> bool:
        """Whether this is its protocol or that of a member."""
        fixed = self.lock.fixed
        return bool(fixed.holding(text.decode())) or hashlib.sha256(text).hexdigest() in fixed.inputs.values()

    def resolved(self, text: bytes, document: dict[str, Any]) -> Any:
        """What a protocol meant when it was locked, or None if this lock does not hold it."""
        if self.lock.format == 1:
            return first.resolved(document, document["kind"]) if self.holds(text) else None
        return self.lock.fixed.resolved.get(self.lock.fixed.holding(text.decode()) or "")

    def inputs(self, today: Mapping[str, str]) -> dict[str, str]:
        """Its inputs, named as in `today`. Format 1 held the file names of slides."""
        inputs = self.lock.fixed.inputs
        if self.lock.awaited:
            # A file may have been hashed that no run reads. What a `*` matched, though, must still be there.
            return {name: digest for name, digest in inputs.items() if name in today or name == stand_in(digest)}
        return without_file_names(inputs, public=today) if self.lock.format == 1 and ALL_NAMES in today else inputs

    def changes(self, now: Fixed, bound: FixedData | None) -> list[str]:
        """`bound` is what the first run fixed, for a lock that was made before the data."""
        fixed = self.lock.fixed.model_copy(update=dict(bound) if bound else {"inputs": self.inputs(now.inputs)})
        if self.lock.format == 1:
            fixed = fixed.model_copy(update={"split": first.set_names(fixed.split, now.split)})
        if self.lock.awaited and not bound:
            now = now.model_copy(update={"inputs": in_both(now.inputs, fixed.inputs), "split": {}})
        return fixed.changes(now)


def beside(protocol: Path) -> Path:
    return protocol.with_suffix(".lock.json")


def signatures_beside(lock: Path) -> Path:
    return lock.with_name(f"{lock.name.removesuffix('.json')}.{SIGNATURES}")


def find_lock(protocol: Path, named: Path | None = None) -> LockFile | None:
    """The lock that was named, or else any beside the protocol."""
    if named is None and not beside(protocol).exists():
        return None
    return read_lock(named or beside(protocol))


def read_lock(path: Path) -> LockFile:
    if not path.is_file():
        raise InputError(f"{path}: no such file. `greyzone lock` writes a lock.")
    content = read_small(path, MAX_BYTES).replace(b"\r\n", b"\n")  # as it was before Git on Windows checked it out
    try:
        lock = Lock.model_validate_json(content)
    except ValidationError:
        lock = None
    if lock is None or (lock.format > 1 and not lock.fixed.is_whole):
        raise InputError(f"{path} is not a lock as `greyzone lock` writes it. Restore it from a copy.")
    return LockFile(path, content, lock)

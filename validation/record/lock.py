"""A lock fixes a protocol, its inputs and its split before the run."""

import difflib
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import AwareDatetime, JsonValue, ValidationError

from device.errors import InputError
from device.files import differences, read_small
from device.schema import Frozen
from validation.record.formats import FORMAT, Format, first
from validation.record.ledger import Ledger
from validation.record.manifest import Amendment, LockState, Status
from validation.record.privacy import ALL_NAMES, without_file_names
from validation.record.study_cases import StudyCases

MOST_LINES = 40
MAX_BYTES = 256_000_000


class Drawn(Frozen):
    cases: int
    sha256: str


class Fixed(Frozen):
    protocol: str
    """Its whole text."""
    inputs: dict[str, str]
    """The SHA-256 of every input. For a bundle, its digest."""
    split: dict[str, Drawn]
    """By biomarker and set."""
    resolved: dict[str, JsonValue] = {}
    """The protocol and those of its members with their defaults written out, by the SHA-256 of their text."""


class Lock(Frozen):
    format: Format = FORMAT
    id: str
    time: AwareDatetime
    first_use: bool
    amendments: list[Amendment]
    fixed: Fixed


@dataclass(frozen=True)
class LockFile:
    path: Path
    content: bytes
    lock: Lock

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def resolved(self, text: bytes, document: dict[str, Any]) -> Any:
        """What a protocol meant when it was locked, or None if this lock does not hold it."""
        fixed, digest = self.lock.fixed, hashlib.sha256(text).hexdigest()
        if self.lock.format == 1 and (text == fixed.protocol.encode() or digest in fixed.inputs.values()):
            return first.resolved(document, document["kind"])
        return fixed.resolved.get(digest)

    def inputs(self, today: Mapping[str, str]) -> dict[str, str]:
        """Its inputs, named as in `today`. Format 1 held the file names of slides."""
        inputs = self.lock.fixed.inputs
        return without_file_names(inputs, public=today) if self.lock.format == 1 and ALL_NAMES in today else inputs

    def changes(self, now: Fixed) -> list[str]:
        fixed = self.lock.fixed.model_copy(update={"inputs": self.inputs(now.inputs)})
        if self.lock.format == 1:
            fixed = fixed.model_copy(update={"split": first.set_names(fixed.split, now.split)})
        return _changes(fixed, now)

    def state(self, ledger: Ledger, cases: StudyCases, *, of_suite: bool = False) -> LockState:
        before = ledger.until_lock(self.hash)
        evaluations = len(before.uses(cases)[0]) if before else 0
        status: Status
        if not before:
            status = "not in the ledger"
        elif not len(cases):
            status = "no test set"
        elif evaluations:
            status = "after evaluation"
        else:
            # A ledger that has seen no run at all, such as one that CI makes afresh, shows nothing by its silence.
            status = "prespecified" if before.has_runs() or self.lock.first_use else "history unknown"
        return LockState(
            hash=self.hash,
            time=self.lock.time,
            status=status,
            evaluations_before=evaluations,
            first_use=self.lock.first_use,
            suite=self.lock.id if of_suite else None,
            amendments=self.lock.amendments,
        )


def beside(protocol: Path) -> Path:
    return protocol.with_suffix(".lock.json")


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
        return LockFile(path, content, Lock.model_validate_json(content))
    except ValidationError:
        raise InputError(f"{path} is not a lock as `greyzone lock` writes it. Restore it from a copy.") from None


def drawn_sets(cases: pd.DataFrame) -> dict[str, Drawn]:
    sets = {
        f"{name}, {part}": sorted(ids.tolist()) for (name, part), ids in cases.groupby(["biomarker", "set"])["case_id"]
    }
    return {
        name: Drawn(cases=len(ids), sha256=hashlib.sha256(json.dumps(ids).encode()).hexdigest())
        for name, ids in sets.items()
    }


def same_test_sets(old: Fixed, new: Fixed) -> bool:
    return all(old.split.get(name) == drawn for name, drawn in new.split.items() if name.endswith(", test"))


def _changes(old: Fixed, new: Fixed) -> list[str]:
    lines = list(_protocol_changes(old.protocol, new.protocol))
    inputs = differences(old.inputs, new.inputs)
    lines += [f"input {line}" for line in inputs if not line.startswith(ALL_NAMES)]
    if inputs == [f"{ALL_NAMES}: changed"]:
        lines.append("input files: the same contents, but some have other names or have changed places")
    for name in sorted({*old.split, *new.split}):
        if old.split.get(name) != new.split.get(name):
            was, is_now = (split[name].cases if name in split else 0 for split in (old.split, new.split))
            lines.append(f"split {name}: " + ("other cases" if was == is_now else f"{is_now:,} cases, not {was:,}"))
    return lines if len(lines) <= MOST_LINES else [*lines[:MOST_LINES], f"and {len(lines) - MOST_LINES:,} more"]


def _protocol_changes(old: str, new: str) -> Iterator[str]:
    before, after = old.splitlines(), new.splitlines()
    if before == after and old != new:
        yield "protocol: its line endings changed"
    for action, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if action != "equal":
            yield from (f"protocol, line {n + 1} was: {before[n].strip()}" for n in range(start, end))
            yield from (f"protocol, line {n + 1} is:  {after[n].strip()}" for n in range(new_start, new_end))

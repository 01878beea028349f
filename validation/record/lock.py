"""A lock fixes a protocol, its inputs and its split before the run."""

import difflib
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import AwareDatetime, ValidationError

from device.errors import InputError, gather
from device.files import differences, read_small, staged
from device.schema import Frozen
from validation.preparation import Prepared
from validation.record.ledger import Cases, Ledger, Locked, held_ledger, tested_cases
from validation.record.manifest import Amendment, LockState, Status, now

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


class Lock(Frozen):
    format: Literal[1] = 1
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

    def state(self, ledger: Ledger, cases: Cases, *, of_suite: bool = False) -> LockState:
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


def read_lock(path: Path) -> LockFile:
    if not path.is_file():
        raise InputError(f"{path}: no such file. `greyzone lock` writes a lock.")
    content = read_small(path, MAX_BYTES)
    try:
        return LockFile(path, content, Lock.model_validate_json(content))
    except ValidationError:
        raise InputError(f"{path} is not a lock as `greyzone lock` writes it. Restore it from a copy.") from None


def honoured_lock(prepared: Prepared, path: Path | None = None) -> LockFile | None:
    """The lock at `path`, or else any beside the protocol. It is an error if anything has changed since."""
    if path is None and not beside(prepared.path).exists():
        return None
    found = read_lock(path or beside(prepared.path))
    if changes := _changes(found.lock.fixed, _fixed(prepared)):
        raise InputError(
            f"{prepared.path} is not as it was locked in {found.path}:",
            *(f"  {change}" for change in changes),
            "Undo the changes, or record them with `greyzone lock --amend REASON`.",
        )
    return found


def member_locks(prepared: Prepared) -> dict[str, LockFile | None]:
    return gather((name, partial(honoured_lock, member)) for name, member in prepared.members.items())


def write_lock(prepared: Prepared, out: Path, ledger: Path, *, amend: str | None, first_use: bool) -> LockState:
    """An amendment takes the place of the lock at `out`, which is kept under a name with its hash."""
    fixed, cases, amendments = _fixed(prepared), tested_cases(prepared.plan.cases), []
    with held_ledger(ledger) as book:
        old = read_lock(out) if amend is not None or out.exists() else None
        if first_use and (uses := book.uses(cases)[0]):
            raise InputError(f"--first-use is untrue: {uses[0].protocol} evaluated some of these test cases before.")
        if old:
            changes = _changes(old.lock.fixed, fixed)
            if not changes and amend in (None, *(last.reason for last in old.lock.amendments[-1:])):
                if first_use and not old.lock.first_use:
                    raise InputError(f"{out} exists. To add --first-use to it, give --amend REASON too.")
                return old.state(book, cases)
            if not (amend or "").strip():
                raise InputError(f"{out} exists. To replace it, say why with --amend REASON.", *changes)
            amendment = Amendment(time=now(), predecessor=old.hash, reason=str(amend), changes=changes)
            amendments = [*old.lock.amendments, amendment]
            first_use = first_use or (old.lock.first_use and _same_test_sets(old.lock.fixed, fixed))
        lock = Lock(id=prepared.protocol.id, time=now(), first_use=first_use, amendments=amendments, fixed=fixed)
        new = LockFile(out, lock.model_dump_json(indent=2).encode() + b"\n", lock)
        book.add(Locked(protocol=lock.id, lock=new.hash))
        state = new.state(book, cases)
    if old:
        _write(out.with_suffix(f".{old.hash[:12]}.json"), old.content)
    _write(out, new.content)
    return state


def _write(path: Path, content: bytes) -> None:
    try:
        with staged(path) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). --out names another file for it.") from None


def _fixed(prepared: Prepared) -> Fixed:
    return Fixed(protocol=prepared.text.decode(), inputs=prepared.input_hashes(), split=_split(prepared.plan.cases))


def _split(cases: pd.DataFrame) -> dict[str, Drawn]:
    sets = {
        f"{name}, {part}": sorted(ids.tolist()) for (name, part), ids in cases.groupby(["biomarker", "set"])["case_id"]
    }
    return {
        name: Drawn(cases=len(ids), sha256=hashlib.sha256(json.dumps(ids).encode()).hexdigest())
        for name, ids in sets.items()
    }


def _same_test_sets(old: Fixed, new: Fixed) -> bool:
    return all(old.split.get(name) == drawn for name, drawn in new.split.items() if name.endswith(", test"))


def _changes(old: Fixed, new: Fixed) -> list[str]:
    lines = list(_protocol_changes(old.protocol, new.protocol))
    lines += [f"input {line}" for line in differences(old.inputs, new.inputs)]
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

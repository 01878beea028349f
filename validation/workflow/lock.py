"""Fixing a protocol, its inputs and its split before the run, and holding the run to that."""

import hashlib
from functools import partial
from pathlib import Path

from device.errors import InputError, gather
from device.files import staged
from validation.record.ledger import Locked, held_ledger
from validation.record.lock import Fixed, Lock, LockFile, drawn_sets, read_lock, same_test_sets
from validation.record.manifest import Amendment, LockState, now
from validation.record.privacy import stand_in
from validation.record.study_cases import StudyCases
from validation.studies.study import Prepared
from validation.workflow.prepare import prepare


def honour(prepared: Prepared) -> Prepared:
    """It is an error if anything has changed since the protocol, or one of its members, was locked."""
    if prepared.lock and (changes := prepared.lock.changes(_fixed(prepared))):
        hashes = prepared.hashes_by_name()
        hints = {f"input {stand_in(digest)}: extra": f" ({name})" for name, digest in hashes.items()}
        raise InputError(
            f"{prepared.path} is not as it was locked in {prepared.lock.path}:",
            *(f"  {change}{hints.get(change, '')}" for change in changes),
            "Undo the changes, or record them with `greyzone lock --amend REASON`.",
        )
    _honour_members(prepared)
    return prepared


def _honour_members(prepared: Prepared) -> None:
    gather((name, partial(honour, member)) for name, member in prepared.members.items())


def write_lock(protocol: Path, out: Path, ledger: Path, *, amend: str | None, first_use: bool) -> LockState:
    """An amendment takes the place of the lock at `out`, which is kept under a name with its hash."""
    prepared = prepare(protocol, read_lock(out) if out.exists() else None)
    _honour_members(prepared)
    fixed, cases, amendments = _fixed(prepared), StudyCases(prepared.plan.cases), []
    with held_ledger(ledger) as book:
        old = read_lock(out) if amend is not None or out.exists() else None
        if first_use and (uses := book.uses(cases)[0]):
            raise InputError(f"--first-use is untrue: {uses[0].protocol} used some of these test cases before.")
        if old:
            changes = old.changes(fixed)
            if not changes and amend in (None, *(last.reason for last in old.lock.amendments[-1:])):
                if first_use and not old.lock.first_use:
                    raise InputError(f"{out} exists. To add --first-use to it, give --amend REASON too.")
                return old.state(book, cases)
            if not (amend or "").strip():
                raise InputError(f"{out} exists. To replace it, say why with --amend REASON.", *changes)
            amendment = Amendment(time=now(), predecessor=old.hash, reason=str(amend), changes=changes)
            amendments = [*old.lock.amendments, amendment]
            first_use = first_use or (old.lock.first_use and same_test_sets(old.lock.fixed, fixed))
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
    return Fixed(
        protocol=prepared.text.decode(),
        inputs=prepared.input_hashes(),
        split=drawn_sets(prepared.plan.cases),
        resolved={
            hashlib.sha256(each.text).hexdigest(): each.resolved for each in (prepared, *prepared.members.values())
        },
    )

"""Reading a protocol and all of its inputs, and drawing its sets. Nothing is scored."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from device.errors import InputError, gather
from validation.protocol.base import Protocol
from validation.protocol.text import place_of
from validation.record.branding import read_branding
from validation.record.lock import LockFile, find_lock
from validation.studies import checked, protocol_of, read_outline, resolve, study_of
from validation.studies.study import Composite, Earlier, Prepared, StudyInputs


def prepare(
    path: Path, lock: LockFile | None = None, suite_lock: LockFile | None = None, *, whole: bool = True
) -> Prepared:
    """A protocol that is locked keeps the defaults of the day on which it was."""
    document, text, holding = read_outline(path), path.read_bytes(), lock or suite_lock
    as_locked = holding.resolved(text, document) if holding else None
    protocol = checked(protocol_of(document, path, as_locked))
    study, inputs = study_of(protocol.kind), StudyInputs(path.parent)
    _read_records(protocol, inputs)
    branding, members = read_branding(protocol.report, inputs), _members(protocol, lock)
    plan = study.plan(protocol, members) if isinstance(study, Composite) else study.plan(protocol, inputs)
    if whole and plan.lacks():
        raise InputError(*plan.lacks())
    return Prepared(path, text, protocol, resolve(document, as_locked), study, inputs, plan, branding, lock, members)


def _read_records(protocol: Protocol, inputs: StudyInputs) -> None:
    for key, folder in protocol.record_files.items():
        from validation.workflow.verify import sound_record  # most studies need no signature library

        record, conclusion = sound_record(folder)
        inputs.note(folder, record.hash)
        inputs.records[key] = Earlier(record, conclusion)


def _members(protocol: Protocol, lock: LockFile | None) -> Mapping[str, Prepared]:
    def member(name: str, path: Path) -> Prepared:
        if not path.is_file():
            raise InputError(f"{place_of(name)}{path}: no such file.")
        if isinstance(study_of(read_outline(path)["kind"]), Composite):
            raise InputError(f"{place_of(name)}{path} is a suite, and cannot be a member. List its members here.")
        return prepare(path, find_lock(path), lock)

    return gather((name, partial(member, name, path)) for name, path in protocol.member_files.items())

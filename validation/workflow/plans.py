"""A record against its plan: the lock that it holds, and who approved that."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from device.errors import InputError, IntegrityError
from validation.protocol.base import Protocol
from validation.protocol.text import parse_yaml
from validation.record.lock import LockFile, read_lock
from validation.record.privacy import ALL_NAMES
from validation.record.record import LOCK, MANIFEST, PROTOCOL, Record, member_folder, open_record
from validation.record.signatures import Signature, approvals, read_signatures
from validation.report.standing import about_lock
from validation.studies import protocol_of
from validation.studies.study import Conclusion


def lock_of(record: Record, trusted: Mapping[str, str]) -> tuple[LockFile | None, list[Signature]]:
    """The record's lock, with its signatures. Raises an `IntegrityError` if the record does not keep to it."""
    manifest, stated = record.manifest, record.manifest.lock
    if manifest.files.get(LOCK) != (stated and stated.hash):
        raise IntegrityError(f"{LOCK}: not the lock that the manifest states")
    if stated is None:
        return None, []
    try:
        lock = read_lock(record.folder / LOCK)
    except InputError:
        raise IntegrityError(f"{LOCK}: not a lock") from None
    # A run may read more files than its plan named, and the hash of all names then differs.
    inputs = {name: digest for name, digest in lock.inputs(manifest.inputs).items() if name != ALL_NAMES}
    same_inputs = stated.suite or inputs.items() <= manifest.inputs.items()
    if not (same_inputs and lock.holds((record.folder / PROTOCOL).read_bytes())):
        raise IntegrityError(f"{PROTOCOL}: it or its inputs are not those of {LOCK}")
    signatures, problems = read_signatures(lock.path, trusted)
    if problems:
        raise IntegrityError(*problems)
    signed = [each.model_copy(update={"timing": "unknown"}) for each in stated.signatures]
    claims = signed, stated.before_data, stated.any_candidate, stated.amendments
    if claims != (
        [each.of_plan for each in signatures],
        bool(lock.lock.awaited),
        lock.any_candidate,
        lock.lock.amendments,
    ):
        raise IntegrityError(f"{MANIFEST}: what it says of the plan is not what {LOCK} and its signatures say")
    return lock, signatures


def not_prespecified(record: Record, conclusion: Conclusion) -> Iterator[str]:
    """A suite is prespecified if its members are. A study without test cases need only have been locked."""
    lock = record.manifest.lock
    for name, member in conclusion.members.items():
        folder = member_folder(record.folder, name)
        yield from (f"{name}: {line}" for line in not_prespecified(open_record(folder), member))
    if not conclusion.members and (lock is None or lock.status not in ("prespecified", "no test set")):
        yield f"{PROTOCOL}: not prespecified. {about_lock(lock)}"


def plan_not_approved(record: Record, signatures: Sequence[Signature]) -> Iterator[str]:
    lock = record.manifest.lock
    in_time = {each.id for each in lock.signatures if each.timing == "before results"} if lock else set()
    if not (approved := approvals(list(signatures))):
        yield f"{LOCK}: no trusted key approved the plan"
    elif in_time.isdisjoint(each.id for each in approved):
        yield f"{LOCK}: the ledger does not show that the plan was approved before there were results"


def locked_protocols(lock: LockFile) -> dict[str, Protocol]:
    """Its own protocol under an empty name, and its members', with the defaults of the day on which it was made."""
    protocols = {}
    for name, text in lock.lock.fixed.texts.items():
        document = parse_yaml(text.encode(), lock.path)
        protocols[name] = protocol_of(document, Path(), lock.resolved(text.encode(), document))
    return protocols

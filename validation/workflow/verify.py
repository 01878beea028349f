"""Whether a record or a bundle is as it was written, and who vouches for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from device.bundle import is_bundle, open_bundle
from device.errors import GreyzoneError, InputError, IntegrityError
from device.files import SIGNATURES, hash_folder, odd_entries
from validation.record.keys import read_trusted
from validation.record.lock import read_lock
from validation.record.privacy import ALL_NAMES
from validation.record.record import (
    LOCK,
    PROTOCOL,
    RESULTS,
    Record,
    is_record,
    member_folder,
    open_record,
    record_around,
)
from validation.record.signatures import Claim, Signature, add_signature, approvals, read_signatures
from validation.report.standing import since_then
from validation.report.views import altered_views, write_report
from validation.studies.study import Conclusion
from validation.workflow.reproduce import recorded_protocol, reproduce


@dataclass
class Verification:
    path: Path
    problems: list[str] = field(default_factory=list)
    """Each names its file."""
    signatures: list[Signature] = field(default_factory=list)
    hash: str | None = None
    """The record hash or the bundle's digest, if the files are as they were written."""
    record: Record | None = None
    conclusion: Conclusion | None = None
    """The record's results, if today's code gives them again."""

    @property
    def sound(self) -> bool:
        """Nothing is amiss. The record of a failed study can be sound."""
        return not self.problems

    @property
    def verdict(self) -> str | None:
        return self.conclusion.results.verdict if self.conclusion else None

    @property
    def passed(self) -> bool:
        """A sound record of a study that passed, and that this release would pass too."""
        return self.sound and self.verdict == "pass" and not (self.conclusion and self.conclusion.overturned)

    @property
    def approved(self) -> bool:
        return self.sound and bool(approvals(self.signatures))

    @property
    def notes(self) -> list[str]:
        """What this release says about a record that another wrote."""
        if not (self.record and self.conclusion) or self.record.is_ours:
            return []
        release = self.record.manifest.versions.get("greyzone")
        return [
            f"Other code wrote it (greyzone {release}), so the wording of its report and summary was not compared. "
            "`greyzone report` renders it afresh.",
            *since_then(self.conclusion),
        ]

    def __bool__(self) -> bool:
        return self.passed


def verify(
    path: str | Path, *, trust: Sequence[str | Path] = (), bundle: str | Path | None = None, passed: bool = False
) -> Verification:
    """Check a record or a bundle. Raises a `GreyzoneError` only if there is nothing to check.

    With `trust`, files of public keys, one of them must have approved. With `bundle`, that must be the one that the
    record tested. With `passed`, the record's verdict must be a pass, and today's too.
    """
    folder = Path(path)
    if (bundle or passed) and not is_record(folder):
        raise InputError(f"{folder} is not a record, so it has no verdict and tested no bundle.")
    found = _examine(folder, read_trusted(map(Path, trust)))
    if bundle is not None:
        found.problems += _other_than_tested(found.conclusion if found.sound else None, folder, Path(bundle))
    if passed and found.verdict == "fail":
        found.problems.append(f"{RESULTS}: the verdict is fail")
    elif passed and found.conclusion and found.conclusion.overturned:
        found.problems.append(f"{RESULTS}: the verdict is pass, but this release would fail the study")
    if trust and not approvals(found.signatures):
        rejected = [each for each in found.signatures if each.trusted and each.statement.meaning == "rejected"]
        found.problems += [f"{SIGNATURES}/{each.id}: rejected by {each.holder}" for each in rejected] or [
            f"{SIGNATURES}/: no approval by a trusted key"
        ]
    return found


def sign(folder: Path, key: Ed25519PrivateKey, claim: Claim) -> Signature:
    """Nothing is signed unless it verifies."""
    if outer := record_around(folder):
        raise InputError(
            f"{folder} is part of the record {outer}, which a signature here would change.",
            "Copy it out and sign the copy, or sign the record, which covers it.",
        )
    files = hash_folder(folder) if is_record(folder) or is_bundle(folder) else {}
    _require(_examine(folder, {}))
    return add_signature(folder, files, key, claim)


def report(folder: Path, out: Path, trust: Sequence[Path] = ()) -> None:
    """Render a record's report again, with the signatures that it has now."""
    if out.suffix.lower() not in (".pdf", ".html"):
        raise InputError(f"{out}: the name must end in .pdf or .html.")
    if out.exists() or record_around(out):
        raise InputError(f"{out} is in use or inside a record. Name a new file elsewhere; nothing is overwritten.")
    record, conclusion = sound_record(folder)
    write_report(record, conclusion, out, read_signatures(folder, read_trusted(trust))[0])


def sound_record(folder: Path) -> tuple[Record, Conclusion]:
    """A record that verifies, whatever its verdict, and what follows from it."""
    if not is_record(folder):
        raise InputError(f"{folder} is not a record. `greyzone run --out` writes one.")
    found = _require(_examine(folder, {}, views=False))
    assert found.record and found.conclusion
    return found.record, found.conclusion


def _require(found: Verification) -> Verification:
    if found.problems:
        raise IntegrityError(f"{found.path} does not verify:", *found.problems, *found.notes)
    return found


def _examine(folder: Path, trusted: Mapping[str, str], *, views: bool = True) -> Verification:
    if not (is_record(folder) or is_bundle(folder)):
        raise InputError(f"{folder} is neither a record nor a bundle. Name the folder that holds manifest.json.")
    found = Verification(folder)
    found.problems += odd_entries(folder, links=not is_record(folder))
    if found.problems:
        return found
    try:
        found.record = open_record(folder) if is_record(folder) else None
        found.hash = found.record.hash if found.record else open_bundle(folder).digest
    except GreyzoneError as error:
        found.problems += error.args[1:]
    found.signatures, amiss = read_signatures(folder, trusted)
    found.problems = list(dict.fromkeys([*found.problems, *amiss]))
    if found.record and found.sound:
        try:
            found.conclusion = _founded(found.record, views=views)
        except GreyzoneError as error:
            found.problems += error.args
    return found


def _founded(record: Record, *, views: bool) -> Conclusion:
    """Raises whatever does not follow from the protocol and the tables, although the hashes agree."""
    if problems := list(_against_lock(record)):
        raise IntegrityError(*problems)
    protocol, members = recorded_protocol(record), {}
    for name in protocol.member_files:
        folder = member_folder(record.folder, name)
        found = (
            _examine(folder, {}, views=views) if is_record(folder) else Verification(folder, [f"{RESULTS}: missing"])
        )
        problems += [f"{folder.relative_to(record.folder).as_posix()}/{problem}" for problem in found.problems]
        if found.conclusion:
            members[name] = found.conclusion
    if problems:
        raise IntegrityError(*problems)
    conclusion = reproduce(record, protocol, members)
    if views and (problems := list(altered_views(record, conclusion))):
        raise IntegrityError(*problems)
    return conclusion


def _against_lock(record: Record) -> Iterator[str]:
    manifest = record.manifest
    if manifest.files.get(LOCK) != (manifest.lock and manifest.lock.hash):
        yield f"{LOCK}: not the lock that the manifest states"
    elif manifest.lock:
        try:
            lock = read_lock(record.folder / LOCK)
        except InputError:
            yield f"{LOCK}: not a lock"
            return
        fixed = lock.lock.fixed
        if manifest.lock.suite:
            agrees = manifest.files.get(PROTOCOL) in fixed.inputs.values()
        else:
            as_run = (record.folder / PROTOCOL).read_bytes()
            # A run may read more files than its plan named, and the hash of all names then differs.
            inputs = {name: digest for name, digest in lock.inputs(manifest.inputs).items() if name != ALL_NAMES}
            agrees = fixed.protocol.encode() == as_run and inputs.items() <= manifest.inputs.items()
        if not agrees:
            yield f"{PROTOCOL}: it or its inputs are not those of {LOCK}"


def _other_than_tested(conclusion: Conclusion | None, record: Path, bundle: Path) -> Iterator[str]:
    if not is_bundle(bundle):
        raise InputError(f"{bundle} is not a bundle.")
    found = _examine(bundle, {})
    yield from (f"{bundle}/{problem}" for problem in found.problems)
    if conclusion is None or not found.sound:
        return
    members = {member_folder(record, name): member for name, member in conclusion.members.items()}
    for folder, study in (members or {record: conclusion}).items():
        protocol, results = study.protocol, study.results
        tested = results.devices[0] if results.devices else None
        if not (tested and tested.digest):
            yield f"{bundle}: {protocol.id} tested no bundle"
        elif tested.parent == found.hash:
            yield f"{bundle}: not the bundle that {protocol.id} tested, but its parent. Use {folder / 'bundle'}"
        elif tested.digest != found.hash:
            yield f"{bundle}: not the bundle that {protocol.id} tested. It is {found.hash}, not {tested.digest}"

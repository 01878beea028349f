"""Whether a record or a bundle is as it was written, and who vouches for it."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import islice, zip_longest
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from device.bundle import is_bundle, open_bundle
from device.errors import GreyzoneError, InputError, IntegrityError
from device.files import SIGNATURES, hash_folder
from validation.record.keys import read_trusted
from validation.record.lock import read_lock
from validation.record.record import LOCK, PROTOCOL, RESULTS, Record, is_record, members_of, open_record, record_around
from validation.record.signatures import Claim, Signature, add_signature, approvals, read_signatures
from validation.report.views import altered_views, contents, write_report
from validation.workflow.run import as_json, conclude

_NUMBER = re.compile(rb'( *(?:".*": )?)(-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+))(,?)')


@dataclass
class Verification:
    path: Path
    problems: list[str] = field(default_factory=list)
    """Each names its file."""
    signatures: list[Signature] = field(default_factory=list)
    hash: str | None = None
    """The record hash or the bundle's digest, if the files are as they were written."""
    record: Record | None = None
    verdict: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def approved(self) -> bool:
        return self.passed and bool(approvals(self.signatures))


def verify(
    path: str | Path, *, trust: Sequence[str | Path] = (), bundle: str | Path | None = None, passed: bool = False
) -> Verification:
    """Check a record or a bundle. Raises a `GreyzoneError` only if there is nothing to check.

    With `trust`, files of public keys, one of them must have approved. With `bundle`, that must be the one that the
    record tested. With `passed`, the record's verdict must be a pass.
    """
    folder = Path(path)
    if (bundle or passed) and not is_record(folder):
        raise InputError(f"{folder} is not a record, so it has no verdict and tested no bundle.")
    found = _examine(folder, read_trusted(map(Path, trust)))
    if bundle is not None:
        found.problems += _other_than_tested(found.record if found.passed else None, Path(bundle))
    if passed and found.verdict == "fail":
        found.problems.append(f"{RESULTS}: the verdict is fail")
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
    if not is_record(folder):
        raise InputError(f"{folder} is not a record. `greyzone run` writes one.")
    found = _require(_examine(folder, read_trusted(trust), views=False))
    assert found.record
    write_report(found.record, out, found.signatures)


def _require(found: Verification) -> Verification:
    if found.problems:
        raise IntegrityError(f"{found.path} does not verify:", *found.problems, *found.notes)
    return found


def _examine(folder: Path, trusted: Mapping[str, str], *, views: bool = True) -> Verification:
    if not (is_record(folder) or is_bundle(folder)):
        raise InputError(f"{folder} is neither a record nor a bundle. Name the folder that holds manifest.json.")
    found = Verification(folder)
    # Hashing passes over these, or follows them out of the folder.
    odd = (path for path in folder.rglob("*") if path.is_symlink() or not (path.is_file() or path.is_dir()))
    found.problems += [f"{path.relative_to(folder).as_posix()}: not a plain file" for path in sorted(odd)]
    if found.problems:
        return found
    try:
        found.record = open_record(folder) if is_record(folder) else None
        found.hash = found.record.hash if found.record else open_bundle(folder).digest
    except GreyzoneError as error:
        found.problems += error.args[1:]
    found.signatures, amiss = read_signatures(folder, trusted)
    found.problems = list(dict.fromkeys([*found.problems, *amiss]))
    if found.record and found.passed:
        found.problems += _unfounded(found.record, views=views)
        found.verdict = contents(found.record)[1].verdict if found.passed else None
        if (made_by := found.record.manifest.versions.get("greyzone")) != version("greyzone"):
            found.notes.append(
                f"greyzone {made_by} wrote it. Only that release can check its views against its results."
            )
    return found


def _unfounded(record: Record, *, views: bool) -> Iterator[str]:
    """What does not follow from the protocol and the tables, although the hashes agree."""
    try:
        expected = as_json(conclude(record.folder))
    except Exception as error:  # tables that were edited can fail in any way
        cause = next(iter(str(error).splitlines()), "")
        yield f"{RESULTS}: does not follow from {PROTOCOL} and the tables ({type(error).__name__}: {cause})"
        return
    path = record.folder / RESULTS
    if lines := list(islice(_differing(path.read_bytes() if path.exists() else b"", expected), 5)):
        yield from lines
        return
    yield from _against_lock(record)
    if views:
        yield from altered_views(record, compare=record.manifest.versions.get("greyzone") == version("greyzone"))
    for member in members_of(record.folder):
        problems = _examine(member, {}, views=views).problems if is_record(member) else [f"{RESULTS}: no record"]
        yield from (f"{member.relative_to(record.folder).as_posix()}/{problem}" for problem in problems)


def _differing(stored: bytes, expected: bytes) -> Iterator[str]:
    """There is one value to a line, and only a float's last digits may differ between machines."""
    for number, lines in enumerate(zip_longest(stored.split(b"\n"), expected.split(b"\n"), fillvalue=b""), 1):
        if lines[0] == lines[1]:
            continue
        a, b = map(_NUMBER.fullmatch, lines)
        if not (
            a
            and b
            and a.group(1, 3) == b.group(1, 3)
            and math.isclose(float(a[2]), float(b[2]), rel_tol=1e-10, abs_tol=1e-14)
        ):
            has, due = (line.decode(errors="replace").strip(" ,")[:200] or "nothing" for line in lines)
            yield f"{RESULTS}, line {number}: has {has} where {PROTOCOL} and the tables give {due}"


def _against_lock(record: Record) -> Iterator[str]:
    manifest = record.manifest
    if manifest.files.get(LOCK) != (manifest.lock and manifest.lock.hash):
        yield f"{LOCK}: not the lock that the manifest states"
    elif manifest.lock:
        try:
            fixed = read_lock(record.folder / LOCK).lock.fixed
        except InputError:
            yield f"{LOCK}: not a lock"
            return
        if manifest.lock.suite:
            agrees = manifest.files[PROTOCOL] in fixed.inputs.values()
        else:
            as_run = (record.folder / PROTOCOL).read_bytes()
            agrees = fixed.protocol.encode() == as_run and fixed.inputs.items() <= manifest.inputs.items()
        if not agrees:
            yield f"{PROTOCOL}: it or its inputs are not those of {LOCK}"


def _other_than_tested(record: Record | None, bundle: Path) -> Iterator[str]:
    found = _examine(bundle, {}) if is_bundle(bundle) else None
    if found is None:
        raise InputError(f"{bundle} is not a bundle.")
    yield from (f"{bundle}/{problem}" for problem in found.problems)
    if record is None or not found.passed:
        return
    for study in [open_record(member) for member in members_of(record.folder)] or [record]:
        protocol, results = contents(study)
        tested = results.devices[0] if results.devices else None
        if not (tested and tested.digest):
            yield f"{bundle}: {protocol.id} tested no bundle"
        elif tested.parent == found.hash:
            yield f"{bundle}: not the bundle that {protocol.id} tested, but its parent. Use {study.folder / 'bundle'}"
        elif tested.digest != found.hash:
            yield f"{bundle}: not the bundle that {protocol.id} tested. It is {found.hash}, not {tested.digest}"

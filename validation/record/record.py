"""A record is a folder: evidence under a manifest, and views that print the manifest's hash."""

import json
import platform
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from device.errors import InputError, IntegrityError
from device.files import differences, hash_folder, sha256
from validation.record.manifest import Manifest
from validation.record.tables import Tables, read_csv

MANIFEST = "manifest.json"
PROTOCOL = "protocol.yaml"
RESULTS = "results.json"
VIEWS = "views.json"
"""Lists the SHA-256 of the manifest and of each view."""
_LIBRARIES = {
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "torch": "torch",
    "timm": "timm",
    "openslide": "openslide-python",
}


@dataclass(frozen=True)
class Record:
    folder: Path
    manifest: Manifest
    hash: str


def read_tables(folder: Path) -> Tables:
    return {path.stem: read_csv(path) for path in sorted(folder.glob("*.csv"))}


def seal(folder: Path, inputs: dict[str, str]) -> Record:
    """Put all that is in the folder under a manifest."""
    libraries = {name: version(name) for module, name in _LIBRARIES.items() if module in sys.modules}
    manifest = Manifest(
        created=datetime.now(UTC).replace(microsecond=0),
        versions={"greyzone": version("greyzone"), "python": platform.python_version(), **libraries},
        inputs=inputs,
        files=hash_folder(folder),
    )
    (folder / MANIFEST).write_bytes(manifest.model_dump_json(indent=2).encode() + b"\n")
    return Record(folder, manifest, sha256(folder / MANIFEST))


def list_views(record: Record) -> None:
    """Finish a record, once its views are written."""
    views = {
        path.name: sha256(path)
        for path in sorted(record.folder.iterdir())
        if path.is_file() and path.name not in record.manifest.files
    }
    (record.folder / VIEWS).write_bytes(json.dumps(views, indent=2).encode() + b"\n")


def open_record(folder: Path) -> Record:
    """A record whose files are all as they were written."""
    if not any((folder / name).is_file() for name in (MANIFEST, VIEWS, RESULTS)):
        raise InputError(f"{folder} is not a record. `greyzone run` writes one.")
    refusal = f"{folder} is not the record that was written:"
    found = hash_folder(folder)
    if absent := [f"{name}: missing" for name in (MANIFEST, VIEWS) if name not in found]:
        raise IntegrityError(refusal, *absent)
    try:
        views = dict(json.loads((folder / VIEWS).read_bytes()))
    except (ValueError, TypeError):
        raise IntegrityError(refusal, f"{VIEWS}: changed") from None
    if views.get(MANIFEST) != found[MANIFEST]:
        raise IntegrityError(refusal, f"{MANIFEST} or {VIEWS}: changed")
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except ValidationError as error:
        raise InputError(f"{folder / MANIFEST} cannot be read by this release: {error.errors()[0]['msg']}.") from None
    if problems := differences(views | manifest.files | {VIEWS: found[VIEWS]}, found):
        raise IntegrityError(refusal, *problems)
    return Record(folder, manifest, found[MANIFEST])

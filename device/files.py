"""Hashing and all-or-nothing writing, for bundles, records and caches."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from device.errors import InputError

SIGNATURES = "signatures"
"""The only folder of a finished bundle or record that may grow."""


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_folder(folder: Path) -> dict[str, str]:
    """The SHA-256 of every file outside the signatures, by relative name."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {name.as_posix(): sha256(folder / name) for name in names if name.parts[0] != SIGNATURES}


def differences(expected: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    """One line for each name that is missing, extra or has another hash."""
    return [
        f"{name}: {'missing' if name not in found else 'extra' if name not in expected else 'changed'}"
        for name in sorted({*expected, *found})
        if expected.get(name) != found.get(name)
    ]


def safe_name(text: str) -> str:
    """Users' text as one harmless file name. Different texts give different names."""
    name = quote(text, safe="")
    return f"%{ord(name[0]):02X}{name[1:]}" if name.startswith((".", "-")) else name


def cache_folder(purpose: str) -> Path:
    """Where results that can be computed again are kept."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("GREYZONE_CACHE") or home / "greyzone") / purpose


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Name a new or empty folder; nothing is ever overwritten.")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write a file or a folder at. It becomes `target` whole when the block ends well, or never."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    workshop = target.parent / f".partial-{uuid.uuid4().hex}"
    workshop.mkdir()
    try:
        yield workshop / target.name
        for path in workshop.rglob("*"):
            if path.is_file():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
        (workshop / target.name).replace(target)
    finally:
        shutil.rmtree(workshop, ignore_errors=True)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A staged folder that refuses to take the place of anything."""
    require_unused(target)
    with staged(target) as folder:
        folder.mkdir()
        yield folder
        require_unused(target)

"""Hashing and all-or-nothing writing, for bundles, records and caches."""

import codecs
import errno
import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import webencodings

from device.errors import InputError

SIGNATURES = "signatures"
"""The only folder of a finished bundle or record that may grow."""
_CLUTTER = re.compile(
    r"\.DS_Store|\._.*|__MACOSX|Thumbs\.db|desktop\.ini|~\$.*|\.~lock\..*#"
    r"|\.(git|gitattributes|gitignore|gitkeep|gitmodules|hg|hgeol|hgignore|hgtags|svn|dvc|dvcignore)",
    re.IGNORECASE,
)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_small(path: Path, limit: int) -> bytes:
    """The content of a file of a kind that is never large, so that a slide named in its place is refused at once."""
    if path.stat().st_size > limit:
        raise InputError(f"{path}: larger than the limit of {limit:,} bytes. Is it the right file?")
    return path.read_bytes()


def as_text(content: bytes, encoding: str = "utf-8") -> str:
    """A byte-order mark says what the encoding is. Without one, it is `encoding`."""
    text: str = webencodings.decode(content, webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict")[0]
    return text


def is_clutter(name: Path) -> bool:
    """Whether a file manager, an office program or version control left this, by its path within a folder."""
    return any(_CLUTTER.fullmatch(part) for part in name.parts)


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


def safe_name(text: str, longest: int = 200) -> str:
    """Users' text as one harmless file name. Different texts give different names."""
    name = quote(text, safe="")
    if name.startswith((".", "-")):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    if len(name) <= longest:
        return name
    ending = f"~{hashlib.sha256(name.encode()).hexdigest()[:16]}{Path(name[-6:]).suffix}"
    return re.sub("%.?$", "", name[: longest - len(ending)]) + ending


def cache_folder(purpose: str) -> Path:
    """Where results that can be computed again are kept."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("GREYZONE_CACHE") or home / "greyzone") / purpose


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Name a new or empty folder; nothing is ever overwritten.")
    if folder.exists() and (folder.resolve().is_mount() or folder.samefile(Path())):
        # Staging puts another folder in its place.
        raise InputError(f"{folder} is the current folder or a mount point. Name a new folder inside it.")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write a file or a folder at. It becomes `target` whole when the block ends well, or never."""
    real = Path(os.path.realpath(target))
    with _workshop(real.parent, target) as workshop:
        yield workshop / real.name
        _flush(workshop)
        (workshop / real.name).replace(real)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A staged folder that refuses to take the place of anything."""
    require_unused(target)
    with staged(target) as folder:
        folder.mkdir()
        yield folder
        require_unused(target)


@contextmanager
def new_beside(main: Path) -> Iterator[Path]:
    """A folder in which to write `main` and what goes beside it. Each part appears whole, and `main` last.

    Nothing is overwritten. Parts that are there already with the same content, as a killed command leaves them, stay.
    """
    _refuse([main] if main.exists() else [])
    with _workshop(main.parent, main) as workshop:
        yield workshop
        _flush(workshop)
        parts = sorted(workshop.iterdir(), key=lambda part: part.name == main.name)
        there = [part for part in parts if (main.parent / part.name).exists()]
        _refuse([main.parent / part.name for part in there if _content(part) != _content(main.parent / part.name)])
        for part in parts:
            if part not in there:
                part.replace(main.parent / part.name)


def _content(path: Path) -> str | dict[str, str]:
    return hash_folder(path) if path.is_dir() else sha256(path)


def _refuse(taken: list[Path]) -> None:
    if taken:
        raise InputError(*(f"{path} is in use. Write elsewhere; nothing is ever overwritten." for path in taken))


@contextmanager
def _workshop(parent: Path, target: Path) -> Iterator[Path]:
    """A hidden folder that is removed afterwards. Errors in it name the target, which is what the user knows."""
    workshop = parent / f".partial-{uuid.uuid4().hex}"
    try:
        workshop.mkdir(parents=True)
        yield workshop
    except OSError as error:
        if workshop.name in str(error.filename) or (error.errno in _NO_ROOM and not error.filename):
            error.filename = str(target)
        raise
    finally:
        shutil.rmtree(workshop, ignore_errors=True)


def _flush(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())

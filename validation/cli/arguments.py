"""Checks that several commands make of their arguments, before any work starts."""

import os
from pathlib import Path

import typer

from device.errors import InputError


def writable(path: Path | None) -> Path | None:
    """A place to write. One more file in a record or a bundle would make it fail verification."""
    if path is None:
        return None
    real = Path(os.path.realpath(path))
    for folder in (real, *real.parents) if real.is_dir() else real.parents:
        if (folder / "manifest.json").is_file() and _is_sealed(folder):
            where = "in use by" if folder == real else "inside"
            raise InputError(
                f"{path} is {where} the record or bundle {folder}, which must not change. Write elsewhere."
            )
    return path


def _is_sealed(folder: Path) -> bool:
    from device.bundle import SEAL
    from validation.record.record import is_record

    return is_record(folder) or (folder / SEAL).is_file()


def text(given: str | None) -> str | None:
    """Words that will be stored."""
    try:
        (given or "").encode()
    except UnicodeEncodeError:
        raise typer.BadParameter("this is not UTF-8 text. Set the terminal to UTF-8.") from None
    return given

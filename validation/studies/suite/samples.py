"""The members of the ready-made suite."""

from pathlib import Path

from validation.studies.starters import write_starter


def write_samples(folder: Path) -> None:
    for kind in ("clinical", "precision"):
        write_starter(kind, folder / kind)

"""The members of the ready-made suite."""

from pathlib import Path

from validation.studies.starters import ready_made, write_starter


def write_samples(folder: Path) -> None:
    for kind in ("clinical", "precision"):
        write_starter(kind, folder / kind)
    # The usual clinical sample fits its thresholds, and the members of a suite must share theirs.
    (folder / "clinical" / "protocol.yaml").write_bytes(ready_made("suite/clinical"))

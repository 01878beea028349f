"""The members of the ready-made suites."""

from pathlib import Path

from validation.endpoints.binary.samples import write_cohort
from validation.studies import study_of
from validation.studies.starters import ready_made, write_starter


def write_samples(folder: Path) -> None:
    for kind in ("clinical", "precision"):
        write_starter(kind, folder / kind)
    # The usual clinical sample fits its thresholds, and the members of a suite must share theirs.
    (folder / "clinical" / "protocol.yaml").write_bytes(ready_made("suite/clinical"))


def write_submission(folder: Path) -> None:
    """Each study has its own cases. The external labs' scores run a little higher than those of the fit."""
    for name in ("fitted", "external", "precision", "readers"):
        (folder / f"{name}.yaml").write_bytes(ready_made(f"submission/{name}"))
        (folder / "data" / name).mkdir(parents=True)
    write_cohort(folder / "data/fitted", "SYN-F", seed=1)
    write_cohort(folder / "data/external", "SYN-E", seed=2, labs="EFGH", shift=0.1)
    for kind in ("precision", "readers"):
        study_of(kind).samples(folder / "data" / kind)
        for table in (folder / "data" / kind).iterdir():
            table.write_bytes(table.read_bytes().replace(b"SYN-", f"SYN-{kind[0].upper()}".encode()))

"""Results as the table that a monitoring protocol reads."""

from collections.abc import Iterable

from device.files import csv_cell
from device.service.jobs import JobOutcome
from device.service.search import Period, identifiers


class Export(Period):
    identifiers: bool = False
    """Add each job's patient, specimen and accession, by which references can be joined to it."""


def results_table(outcomes: Iterable[JobOutcome], biomarkers: Iterable[str], *, with_identifiers: bool) -> bytes:
    """A row for each job. A slide that was scored before is a `repeat`, and so no further case."""
    rows, scored, names = [], set(), dict.fromkeys(biomarkers)
    for outcome in outcomes:
        result, device = outcome.result, outcome.device
        slide = result.slide_hash, device.bundle_digest
        row: dict[str, object] = {
            "job": outcome.job,
            "finished": outcome.finished.isoformat(timespec="microseconds"),
            "site": outcome.site,
            "scanner": outcome.scanner,
            **(identifiers(outcome.subject) if with_identifiers else {}),
            "no_result_reason": result.reason,
            "repeat": str(slide in scored).lower(),
            "slide_hash": result.slide_hash,
            "device_name": device.name,
            "device_version": device.version,
            "bundle_digest": device.bundle_digest,
            "validation_record": device.evidence and device.evidence.record,
            "synthetic": str(device.synthetic).lower(),
        }
        for name, biomarker in result.biomarkers.items():
            names[name] = None
            row |= {f"{name}_score": biomarker.score, f"{name}_call": biomarker.call}
        if result.status == "scored":
            scored.add(slide)
        rows.append(row)
    header = [
        *("job", "finished", "site", "scanner"),
        *(("patient", "specimen", "accession") if with_identifiers else ()),
        *(f"{name}_{answer}" for name in names for answer in ("score", "call")),
        *("no_result_reason", "repeat", "slide_hash"),
        *("device_name", "device_version", "bundle_digest", "validation_record", "synthetic"),
    ]
    lines = [header, *([row.get(column) for column in header] for row in rows)]
    return "".join(
        ",".join("" if cell is None else csv_cell(cell) for cell in line) + "\r\n" for line in lines
    ).encode()

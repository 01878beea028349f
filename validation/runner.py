"""A protocol in, a record out."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from device.files import new_folder, require_unused, safe_name, sha256
from validation.analysis.results import Results
from validation.cohort.inputs import Inputs
from validation.record.record import PROTOCOL, RESULTS, list_views, read_tables, seal
from validation.record.tables import write_csv
from validation.record.workspace import Workspace
from validation.report.pdf import ReportError
from validation.report.views import write_views
from validation.studies import read_protocol, study_of


@dataclass(frozen=True)
class Run:
    folder: Path
    """The record."""
    hash: str
    results: Results

    @property
    def verdict(self) -> str:
        return self.results.verdict

    @property
    def passed(self) -> bool:
        return self.results.passed


def run(
    protocol: str | Path, out: str | Path | None = None, *, report: bool = True, scheduler: str | None = None
) -> Run:
    """Run a protocol of any kind and write its record, by default to a new folder under `runs/`.

    Raises a `GreyzoneError` if it could not run. If only the PDF could not be made, the record is kept.
    """
    path = Path(protocol)
    stated = read_protocol(path)
    as_run = path.read_bytes()
    target = _new_name(stated.id) if out is None else Path(out)
    require_unused(target)
    study, inputs = study_of(stated.kind), Inputs(path.parent)
    plan = study.plan(stated, inputs)
    with new_folder(target) as folder:
        (folder / PROTOCOL).write_bytes(as_run)
        for name, table in study.collect(stated, plan, Workspace(folder, scheduler)).items():
            write_csv(table, folder / f"{name}.csv")
        results = conclude(folder)
        (folder / RESULTS).write_bytes(as_json(results))
        record = seal(folder, inputs.hashes())
        failure = write_views(record, report=report)
        list_views(record)
    if failure:
        raise ReportError(failure, f"The record is in {target}. `greyzone report` can make its PDF later.")
    return Run(target, record.hash, results)


def conclude(folder: Path) -> Results:
    """The results that follow from a record's protocol and tables alone."""
    protocol = read_protocol(folder / PROTOCOL)
    results: Results = study_of(protocol.kind).analyse(protocol, read_tables(folder))
    synthetic = results.synthetic or protocol.synthetic or any(tested.synthetic for tested in results.devices)
    return results.model_copy(update={"synthetic": synthetic, "cases_sha256": sha256(folder / "cases.csv")})


def as_json(results: Results) -> bytes:
    return results.model_dump_json(indent=1).encode() + b"\n"


def _new_name(protocol_id: str) -> Path:
    return Path("runs", f"{safe_name(protocol_id)[:100]}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}")

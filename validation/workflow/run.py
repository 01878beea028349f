"""A protocol in, a record out."""

import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from device.errors import InputError
from device.files import new_folder, require_unused, safe_name, sha256
from validation.analysis.results import Results
from validation.record.devices import Tested
from validation.record.ledger import Concluded, default_path, held_ledger, tested_cases
from validation.record.lock import LockFile
from validation.record.manifest import History, LockState, RecordManifest, now
from validation.record.record import (
    FIRST_COLUMNS,
    LOCK,
    PROTOCOL,
    RESULTS,
    list_views,
    member_folder,
    read_tables,
    record_around,
    seal,
)
from validation.record.tables import write_csv
from validation.record.workspace import Workspace
from validation.report.pdf import ReportError
from validation.report.views import write_views
from validation.studies import read_protocol, study_of
from validation.workflow.lock import honoured_lock, member_locks
from validation.workflow.prepare import Prepared, prepare


@dataclass(frozen=True)
class Run:
    folder: Path
    """The record."""
    hash: str
    results: Results
    manifest: RecordManifest
    """It has the lock state and the earlier uses of the test set."""

    @property
    def verdict(self) -> str:
        return self.results.verdict

    @property
    def passed(self) -> bool:
        return self.results.passed


@dataclass(frozen=True)
class _Setting:
    report: bool
    scheduler: str | None
    ledger: Path
    lock: LockFile | None
    lock_of_suite: bool = False


def run(
    protocol: str | Path,
    out: str | Path | None = None,
    *,
    report: bool = True,
    scheduler: str | None = None,
    lock: str | Path | None = None,
    ledger: str | Path | None = None,
) -> Run:
    """Run a protocol of any kind and write its record, by default to a new folder under `runs/`.

    By default the lock is any beside the protocol, and the ledger is the user's.
    Raises a `GreyzoneError` if it could not run. If only the report could not be made, the record is kept.
    """
    if out is not None:
        require_unused(Path(out))
    prepared = prepare(Path(protocol))
    target = _new_name(prepared.protocol.id) if out is None else Path(out)
    if outer := record_around(target):
        raise InputError(f"{target} would be inside the record {outer}, and spoil it. Name a folder elsewhere.")
    found = honoured_lock(prepared, None if lock is None else Path(lock))
    setting = _Setting(report, scheduler, default_path() if ledger is None else Path(ledger), found)
    finished, failure = _execute(prepared, target, setting)
    if failure:
        raise ReportError(failure, f"The record is in {target}, with its verdict in summary.md.")
    return finished


def conclude(folder: Path) -> Results:
    """The results that follow from a record's protocol and tables alone."""
    protocol = read_protocol(folder / PROTOCOL)
    results: Results = study_of(protocol.kind).analyse(protocol, read_tables(folder))
    synthetic = results.synthetic or protocol.synthetic or any(tested.synthetic for tested in results.devices)
    return results.model_copy(update={"synthetic": synthetic, "cases_sha256": sha256(folder / "cases.csv")})


def as_json(results: Results) -> bytes:
    return results.model_dump_json(indent=1).encode() + b"\n"


def _execute(prepared: Prepared, target: Path, setting: _Setting) -> tuple[Run, ReportError | None]:
    locks, failures = member_locks(prepared), []
    with new_folder(target) as folder:
        lock, history = _enter(prepared, setting)
        copies = {PROTOCOL: prepared.text, **prepared.branding} | ({LOCK: setting.lock.content} if setting.lock else {})
        for name, content in copies.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        for name, member in prepared.members.items():
            own = replace(setting, lock=locks[name] or setting.lock, lock_of_suite=not locks[name])
            failures.append(_execute(member, member_folder(folder, name), own)[1])
        tables = prepared.study.collect(prepared.protocol, prepared.plan, Workspace(folder, setting.scheduler))
        for name, table in tables.items():
            write_csv(_contract_first(table) if name == "cases" else table, folder / f"{name}.csv")
        results = conclude(folder)
        (folder / RESULTS).write_bytes(as_json(results))
        record = seal(folder, prepared.input_hashes(), lock, history)
        with held_ledger(setting.ledger) as ledger:
            devices = [_named(tested) for tested in results.devices]
            ledger.add(Concluded(start=history.entry, devices=devices, verdict=results.verdict, record=record.hash))
        failures.append(write_views(record, report=setting.report))
        list_views(record)
    return Run(target, record.hash, results, record.manifest), next(filter(None, failures), None)


def _enter(prepared: Prepared, setting: _Setting) -> tuple[LockState | None, History]:
    """Note this use of the test cases, and learn of the earlier ones. A suite's members note their own."""
    protocol, cases = prepared.protocol, tested_cases(prepared.plan.cases)
    with held_ledger(setting.ledger) as ledger:
        lock = setting.lock.state(ledger, cases, of_suite=setting.lock_of_suite) if setting.lock else None
        since, (earlier, seen) = ledger.since, ledger.uses(cases)
        entry = ledger.start(protocol.id, protocol.seed, cases[:0] if prepared.members else cases)
    return lock, History(since=since, entry=entry, cases=len(cases), seen=seen, earlier=earlier)


def _contract_first(cases: pd.DataFrame) -> pd.DataFrame:
    return cases.reindex(columns=[*FIRST_COLUMNS, *(name for name in cases.columns if name not in FIRST_COLUMNS)])


def _named(tested: Tested) -> str:
    return f"{tested.name} {tested.version}" + (f" ({tested.digest[:12]})" if tested.digest else "")


def _new_name(protocol_id: str) -> Path:
    return Path("runs", f"{safe_name(protocol_id, 100)}-{now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}")

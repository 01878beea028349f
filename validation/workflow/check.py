"""What can be known of a study before it runs. No test result is revealed."""

from dataclasses import dataclass
from pathlib import Path

from device.errors import InputError
from validation.analysis.listings import Listing
from validation.record.ledger import Ledger, default_path, read_ledger
from validation.record.lock import find_lock
from validation.record.study_cases import StudyCases
from validation.report.standing import about_attempt, about_lock
from validation.studies.study import Prepared
from validation.wording import counted
from validation.workflow.attempts import candidacy_of, take_attempt
from validation.workflow.lock import honour, plan_signatures
from validation.workflow.prepare import prepare


@dataclass(frozen=True)
class Checked:
    listings: list[Listing]
    awaited: list[str]
    """A message for each input that is not there yet. Without any, the protocol can be run."""


def check(protocol: Path, lock: Path | None = None) -> Checked:
    prepared, ledger = prepare(protocol, find_lock(protocol, lock), wait=True), read_ledger(default_path())
    listings, awaited = prepared.describe(), list(dict.fromkeys(prepared.awaited.values()))
    if not listings:
        raise InputError(*awaited, "Paths are relative to the protocol. Nothing more can be checked without these.")
    honour(prepared, ledger)
    return Checked([*listings, _hidden_rows(prepared), _standing(prepared, ledger)], awaited)


def _standing(prepared: Prepared, ledger: Ledger) -> Listing:
    cases, lock = StudyCases(prepared.plan.cases), prepared.lock
    notes = [f"Protocol: {about_lock(lock.state(ledger, cases, plan_signatures(lock)) if lock else None)}"]
    if uses := ledger.uses(cases)[0]:
        notes.append(f"Test-set use: the ledger has {counted(len(uses), 'earlier evaluation')} of these cases.")
    for study in prepared.studies.values():
        if not study.awaited and (candidacy := candidacy_of(study)):
            notes.append(f"Attempts: {about_attempt(take_attempt(study, candidacy, ledger))}")
    return Listing("Standing", notes=notes)


def _hidden_rows(prepared: Prepared) -> Listing:
    notes = [
        f"{sheet}: {counted(count, 'hidden row')} will be read too. To leave rows out, use `include` or `exclude`."
        for study in prepared.studies.values()
        for sheet, count in study.inputs.hidden_rows.items()
    ]
    return Listing("Hidden rows", notes=notes)

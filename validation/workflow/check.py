"""What can be known of a study before it runs. No test result is revealed."""

from pathlib import Path

from validation.analysis.listings import Listing
from validation.record.ledger import default_path, read_ledger
from validation.record.lock import find_lock
from validation.record.study_cases import StudyCases
from validation.report.standing import about_lock
from validation.studies.study import Prepared
from validation.wording import counted
from validation.workflow.lock import honour
from validation.workflow.prepare import prepare


def check(protocol: Path, lock: Path | None = None) -> list[Listing]:
    prepared = honour(prepare(protocol, find_lock(protocol, lock), whole=False))
    ledger, cases = read_ledger(default_path()), StudyCases(prepared.plan.cases)
    notes = [f"Protocol: {about_lock(prepared.lock.state(ledger, cases) if prepared.lock else None)}"]
    if uses := ledger.uses(cases)[0]:
        notes.append(f"Test-set use: the ledger has {counted(len(uses), 'earlier evaluation')} of these cases.")
    return [
        *prepared.study.describe(prepared.protocol, prepared.plan),
        _hidden_rows(prepared),
        Listing("Standing", notes=notes),
    ]


def _hidden_rows(prepared: Prepared) -> Listing:
    notes = [
        f"{sheet}: {counted(count, 'hidden row')} will be read too. To leave rows out, use `include` or `exclude`."
        for study in (prepared, *prepared.members.values())
        for sheet, count in study.inputs.hidden_rows.items()
    ]
    return Listing("Hidden rows", notes=notes)

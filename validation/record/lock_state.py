"""What the ledger shows of a lock: whether it, and each of its approvals, came before there were results."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from validation.record.ledger import Ledger
from validation.record.lock import LockFile
from validation.record.manifest import LockState, PlanSignature, Status, Timing
from validation.record.study_cases import StudyCases


@dataclass(frozen=True)
class Studied:
    """The study that a lock is asked about: its own, or a member's."""

    protocol: str
    cases: StudyCases
    is_member: bool = False

    def results_in(self, ledger: Ledger) -> list[datetime]:
        """When its test cases were used. A study that has none is followed by its id."""
        return [use.time for use in ledger.uses(self.cases)[0]] if len(self.cases) else ledger.runs_of(self.protocol)


def state_of(lock: LockFile, ledger: Ledger, study: Studied, signatures: Sequence[PlanSignature] = ()) -> LockState:
    before, made = ledger.until_lock(lock.hash), lock.lock
    # Whoever has seen results can still choose the test data, until the first run fixes them.
    open_until = ledger.until_bound(lock.hash) if before and made.awaited and len(study.cases) else before
    evaluations = len(study.results_in(open_until)) if open_until else 0
    cases_to_come = made.awaited and not ledger.bound(lock.hash)
    status: Status
    if not before:
        status = "not in the ledger"
    elif evaluations:
        status = "after evaluation"
    elif not (len(study.cases) or cases_to_come):
        status = "no test set"
    else:
        # A ledger that has seen no run at all, such as one that CI makes afresh, shows nothing by its silence.
        status = "prespecified" if before.has_runs() or made.first_use else "history unknown"
    first_run = ledger.first_run({lock.hash, *(each.predecessor for each in made.amendments)})
    return LockState(
        hash=lock.hash,
        time=made.time,
        status=status,
        evaluations_before=evaluations,
        first_use=made.first_use,
        suite=made.id if study.is_member else None,
        amendments=made.amendments,
        before_data=bool(made.awaited),
        any_candidate=lock.any_candidate,
        first_run=first_run and first_run.time,
        signatures=[
            each.model_copy(update={"timing": _timing(each, ledger, study) if before else "unknown"})
            for each in signatures
        ],
    )


def _timing(signature: PlanSignature, ledger: Ledger, study: Studied) -> Timing:
    """A signer's clock can show that they were late, but not that they were early."""
    results = study.results_in(ledger.until_signed(signature.id))
    if not results:
        return "before results"
    return "after results" if signature.time >= results[0] else "unknown"

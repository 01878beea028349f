"""Results on standard output."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from validation.analysis import numbers
from validation.analysis.listings import Listing
from validation.record.manifest import Evaluation
from validation.record.record import Record
from validation.report.ci import SYNTHETIC
from validation.report.standing import about_thresholds, moment, role_of, standing, weaknesses
from validation.wording import printable
from validation.workflow.run import Run

if TYPE_CHECKING:
    from validation.workflow.verify import Verification


def show(listings: Iterable[Listing]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 240  # a log wraps by itself
    for listing in listings:
        if not (listing.rows or listing.notes):
            continue
        console.print(printable(listing.title), style="bold", soft_wrap=True)
        if listing.rows:
            table = Table(box=box.SIMPLE_HEAD, show_edge=False)
            for name in listing.header:
                table.add_column(printable(name), overflow="fold")
            for row in listing.rows:
                table.add_row(*(printable(str(cell)) for cell in row))
            console.print(table)
        for note in listing.notes:
            console.print(f" - {printable(note)}", soft_wrap=True)
        console.print()


def show_run(run: Run) -> None:
    results, protocol = run.results, run.protocol
    rows = [
        [
            line.id,
            numbers.measure(line, protocol),
            numbers.requirement(line),
            numbers.observed(line),
            "met" if line.passed else "NOT MET",
        ]
        for line in results.criteria
    ]
    reasons = [f"{line.id}: {line.reason}." for line in results.criteria if line.reason]
    pdf = run.folder / "report.pdf"
    places = [f"Record: {run.folder}", *([f"Report: {pdf}"] if pdf.exists() else [])]
    show(
        [
            Listing("Criteria", ["id", "measure", "required", "found", ""], rows, reasons),
            Listing("Thresholds", notes=about_thresholds(Record(run.folder, run.manifest, run.hash), results)),
            Listing("Also fails because", notes=results.failures),
            Listing(
                "Weakens the verdict",
                notes=[*([SYNTHETIC] if results.synthetic else []), *weaknesses(results, run.manifest)],
            ),
            Listing("Standing", notes=[f"{label}: {text}" for label, text in standing(run.manifest).items()]),
            Listing(f"{results.verdict.upper()}: {results.protocol}", notes=places),
        ]
    )


def show_verification(found: "Verification", bundle: Path | None) -> None:
    rows = [
        [said.name, said.role, said.meaning + of, moment(said.time), each.standing, each.fingerprint]
        for of, signatures in [("", found.signatures), (" the plan", found.plan_signatures)]
        for each in signatures
        for said in [each.statement]
    ]
    notes = found.problems
    if found.sound:
        what = "Record" if found.record else "Lock" if found.lock else "Bundle"
        notes = [f"Every file is as it was written. {what} {found.hash}"]
        if found.record:
            notes += [f"The results follow from the protocol and the tables. The verdict is {found.verdict}."]
            notes += [f"{label}: {text}" for label, text in standing(found.record.manifest).items()]
        notes += [f"{bundle} is the bundle that was tested."] if bundle else []
        notes += [
            "Approved by a trusted key."
            if found.approved
            else "Not approved: no key is trusted. Name the keys that you trust with --trust."
            if found.signatures
            else "Not approved: it is unsigned, so nothing shows who made it, or that it was not made anew."
        ]
    title = f"{'VERIFIED' if found.sound else 'NOT VERIFIED'}: {found.path}"
    header = ["name", "role", "meaning", "time", "", "key"]
    show([Listing("Signatures", header, rows), Listing(title, notes=[*notes, *found.notes])])


def show_uses(ledger: Path, since: datetime | None, uses: list[Evaluation]) -> None:
    rows = [
        [moment(use.time), use.protocol, "; ".join(use.devices), use.seed, _roles(use)]
        + ([use.verdict, str(use.record)[:12]] if use.verdict else ["none reached", ""])
        for use in uses
    ]
    header = ["time", "protocol", "device", "seed", "cases", "verdict", "record"]
    note = f"Its chain is whole. History before {moment(since)} is unknown." if since else "No ledger: history unknown."
    show([Listing("Evaluations", header, rows), Listing(str(ledger), notes=[note])])


def _roles(use: Evaluation) -> str:
    return ", ".join(f"{cases:,} {role_of(role)}" for role, cases in use.roles.items())

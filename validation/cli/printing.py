"""Results on standard output."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from validation.analysis.listings import Listing
from validation.report import numbers
from validation.report.ci import SYNTHETIC, printable
from validation.runner import Run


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
    results = run.results
    rows = [
        [
            line.id,
            numbers.about(line),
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
            Listing("Also fails because", notes=results.failures),
            Listing("Weakens the verdict", notes=[*([SYNTHETIC] if results.synthetic else []), *results.caveats]),
            Listing(f"{results.verdict.upper()}: {results.protocol}", notes=places),
        ]
    )

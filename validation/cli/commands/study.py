"""From a protocol to a report."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from validation.cli.arguments import writable

app = typer.Typer()

PROTOCOL = Path("protocol.yaml")
ProtocolFile = Annotated[Path, typer.Argument(metavar="PROTOCOL", dir_okay=False, help="A protocol file.")]
LockOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", dir_okay=False, help="The protocol's lock, if it is not beside the protocol."),
]
Trust = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="KEYS", envvar="GREYZONE_TRUST", help="Public keys that you trust: a file, or a folder of .pub files."
    ),
]


@app.command()
def init(
    kind: Annotated[
        str, typer.Argument(help="clinical, comparison, precision, robustness, suite, selection, patch or explanation.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", callback=writable, help="Where to write it.")] = Path(),
) -> None:
    """Write a commented protocol with synthetic sample data, ready to run."""
    from validation.studies.starters import write_starter

    protocol = write_starter(kind, folder)
    typer.echo(protocol)
    typer.echo(f"Next: greyzone run {shlex.quote(str(protocol))}", err=True)


@app.command()
def check(protocol: ProtocolFile = PROTOCOL, lock: LockOption = None) -> None:
    """Check a protocol and its inputs, and show its sets and power. Reveals no test result."""
    from validation.analysis.listings import Listing
    from validation.cli.printing import show
    from validation.record.ledger import default_path, read_ledger, tested_cases
    from validation.report.standing import about_lock
    from validation.wording import counted
    from validation.workflow.lock import honoured_lock, member_locks
    from validation.workflow.prepare import prepare

    prepared = prepare(protocol)
    found, _ = honoured_lock(prepared, lock), member_locks(prepared)
    ledger, cases = read_ledger(default_path()), tested_cases(prepared.plan.cases)
    notes = [f"Protocol: {about_lock(found.state(ledger, cases) if found else None)}"]
    if uses := ledger.uses(cases)[0]:
        notes.append(f"Test-set use: the ledger has {counted(len(uses), 'earlier evaluation')} of these cases.")
    show([*prepared.study.describe(prepared.protocol, prepared.plan), Listing("Standing", notes=notes)])
    typer.echo(f"{protocol} can be run.")


@app.command()
def run(
    protocol: ProtocolFile = PROTOCOL,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", callback=writable, help="The record's folder; by default a new one under runs/."),
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.pdf and report.html.")] = True,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Dask cluster.")
    ] = None,
    lock: LockOption = None,
) -> None:
    """Run a protocol and write its record. Exits with 0 if it passes, and 1 if not."""
    import validation
    from validation.cli.printing import show_run

    finished = validation.run(protocol, out, report=report, scheduler=scheduler, lock=lock)
    show_run(finished)
    raise typer.Exit(0 if finished.passed else 1)


@app.command()
def report(
    record: Annotated[Path, typer.Argument(help="A record's folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", callback=writable, help="A new .pdf or .html file.")],
    trust: Trust = None,
) -> None:
    """Render a report again from its record alone, with its signatures."""
    from validation.workflow import verify as verification

    verification.report(record, out, trust or ())
    typer.echo(out)

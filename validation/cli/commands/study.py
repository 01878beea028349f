"""From a protocol to a report."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

ProtocolFile = Annotated[Path, typer.Argument(metavar="PROTOCOL", help="A protocol file.")]


@app.command()
def init(
    kind: Annotated[
        str, typer.Argument(help="clinical, comparison, precision, robustness, suite, selection, patch or explanation.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path(),
) -> None:
    """Write a commented protocol with synthetic sample data, ready to run."""
    from validation.starter import write_starter

    protocol = write_starter(kind, folder)
    typer.echo(protocol)
    typer.echo(f"Next: greyzone run {protocol}", err=True)


@app.command()
def check(protocol: ProtocolFile) -> None:
    """Check a protocol and its inputs, and show its sets and power. Reveals no test result."""
    from validation.cli.printing import show
    from validation.cohort.inputs import Inputs
    from validation.studies import read_protocol, study_of

    stated = read_protocol(protocol)
    study = study_of(stated.kind)
    show(list(study.describe(stated, study.plan(stated, Inputs(protocol.parent)))))
    typer.echo(f"{protocol} can be run.")


@app.command()
def run(
    protocol: ProtocolFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The record's folder; by default a new one under runs/.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.pdf and report.html.")] = True,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Dask cluster.")
    ] = None,
) -> None:
    """Run a protocol and write its record. Exits with 0 if it passes, and 1 if not."""
    from validation import runner
    from validation.cli.printing import show_run

    finished = runner.run(protocol, out, report=report, scheduler=scheduler)
    show_run(finished)
    raise typer.Exit(0 if finished.passed else 1)


@app.command()
def report(
    record: Annotated[Path, typer.Argument(help="A record's folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .pdf or .html file.")],
) -> None:
    """Render a report again from its record alone."""
    from validation.report.views import write_report

    write_report(record, out)
    typer.echo(out)

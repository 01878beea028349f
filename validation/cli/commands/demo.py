"""`greyzone demo`."""

from pathlib import Path
from typing import Annotated

import typer

from device.extras import require_extra
from validation.cli.arguments import writable

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", callback=writable, help="A new folder; by default one under demo/.")
    ] = None,
) -> None:
    """Train, select, calibrate and validate a model on synthetic slides, and print the path of its report."""
    require_extra("slides", "The demo")
    from datetime import UTC, datetime

    from validation.report.console import show
    from validation.workflow.demo import run_demo

    finished = run_demo(out or Path("demo", f"{datetime.now(UTC):%Y%m%d-%H%M%S}"))
    show(finished.listings)
    raise typer.Exit(0 if finished.passed else 1)

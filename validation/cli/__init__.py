"""The `greyzone` command. Each module of `commands` adds its own, and imports what they need only when called."""

import pkgutil
import sys
import traceback
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from device.errors import GreyzoneError
from validation.cli import commands

COULD_NOT_RUN = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    app.add_typer(import_module(module.name).app)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"greyzone {version('greyzone')}")
        raise typer.Exit


@app.callback()
def greyzone(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Validate a frozen pathology model: a protocol in, a traceable report and a verdict out.

    Exit status: 0 passed; 1 ran and did not pass; 2 could not run.
    """


def main() -> None:
    """Run a command. Whatever goes wrong, the exit status is never mistaken for a verdict."""
    try:
        app(prog_name="greyzone")
    except SystemExit as stop:
        # Typer exits with 1 on a closed pipe or input, which here would read as a verdict.
        if stop.code == 1 and isinstance(stop.__context__, OSError | typer.Abort):
            sys.exit(COULD_NOT_RUN)
        raise
    except (GreyzoneError, OSError) as error:
        typer.echo(error, err=True)
        sys.exit(COULD_NOT_RUN)
    except Exception:
        traceback.print_exc()
        typer.echo("greyzone crashed, and there is no verdict. Please report the lines above.", err=True)
        sys.exit(COULD_NOT_RUN)

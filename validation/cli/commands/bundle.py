"""`greyzone bundle create` and `greyzone bundle show`."""

from pathlib import Path
from typing import Annotated

import typer

from device.extras import require_extra
from validation.cli.arguments import writable
from validation.wording import printable

app = typer.Typer()
group = typer.Typer(no_args_is_help=True)
app.add_typer(group, name="bundle", help="Freeze weights and settings into a bundle, or describe one.")


@group.command()
def create(
    spec: Annotated[Path, typer.Argument(help="A YAML file that names the weights and every setting.")],
    out: Annotated[Path, typer.Option(callback=writable, help="A new or empty folder.")],
) -> None:
    """Freeze weights and settings into a bundle."""
    require_extra("slides", "Creating a bundle")
    from validation.bundling.describe import describe, enlargement_notices
    from validation.bundling.specification import Specification
    from validation.protocol.reading import read_document

    specification = read_document(spec, Specification)  # first, so that a mistake does not wait for torch

    from validation.bundling.create import create_bundle

    bundle = create_bundle(specification, spec, out)
    typer.echo(printable(describe(bundle)))
    for notice in enlargement_notices(bundle.manifest):
        typer.echo(notice, err=True)


@group.command()
def show(
    folder: Annotated[Path, typer.Argument(help="A bundle.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the digest and the whole manifest.")] = False,
) -> None:
    """Verify a bundle and describe it."""
    import json

    from device.bundle import open_bundle
    from validation.bundling.describe import describe, version_notice

    bundle = open_bundle(folder)
    manifest = {"digest": bundle.digest, **bundle.manifest.model_dump(mode="json")}
    typer.echo(json.dumps(manifest, indent=2) if as_json else printable(describe(bundle)))
    if notice := version_notice(bundle):
        typer.echo(notice, err=True)

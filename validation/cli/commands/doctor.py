"""`greyzone doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from device.errors import InputError, SelfTestError
from device.extras import require_extra
from validation.cli.arguments import writable

app = typer.Typer()


@app.command()
def doctor(
    qualify: Annotated[bool, typer.Option("--qualify", help="Also check known answers, and write a report.")] = False,
    bundle: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also run this bundle's self-test on this machine.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", callback=writable, help="The report's folder; by default a new one under runs/."),
    ] = None,
) -> None:
    """Show what this machine can do, and how to get what it lacks. Exits with 1 if a required part or a check fails."""
    from device.files import require_unused
    from validation.qualification.machine import examine

    if out and not qualify:
        raise InputError("--out goes with --qualify.")
    if bundle:
        require_extra("slides", "A bundle's self-test")
    if out:
        require_unused(out)
    findings = examine()
    width = max(len(finding.name) for finding in findings)
    for finding in findings:
        state = "ok" if finding.ok else "LACKING" if finding.required else "absent"
        typer.echo(f"{finding.name:{width}}  {state:7}  {finding.detail}")
        if finding.remedy:
            typer.echo(f"{'':{width + 11}}{finding.remedy}")
    passed = all(finding.ok for finding in findings if finding.required)
    if bundle:
        passed &= _self_test(bundle)
    if qualify:
        from validation import qualification

        found = qualification.qualify(findings)
        report = qualification.write_qualification(
            found, out or Path("runs", f"qualification-{found.time:%Y%m%d-%H%M%S}")
        )
        typer.echo()
        for check in found.checks:
            failure = "" if check.passed else f": expected {check.expected}, found {check.found}"
            typer.echo(f"{'ok' if check.passed else 'FAILED':6}  {check.what}{failure}")
        passed &= found.passed
        typer.echo(f"\n{'PASS' if passed else 'FAIL'}: {report}")
    raise typer.Exit(0 if passed else 1)


def _self_test(bundle: Path) -> bool:
    import device

    loaded = device.load(bundle)
    try:
        agreements = loaded.self_test()
    except SelfTestError as error:
        typer.echo(f"\n{error}")
        return False
    if agreements:
        largest = max(agreement.difference for agreement in agreements)
        typer.echo(
            f"\n{bundle} passes its self-test ({loaded.numeric_path()}). The largest difference is {largest:.1g}."
        )
    else:
        typer.echo(f"\n{bundle} has no examples, so nothing shows that it gives its owner's scores on this machine.")
    return True

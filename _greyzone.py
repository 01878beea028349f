"""Starts the `greyzone` command. `validation` and `device` are common names, so a user's own may be on the path."""

import sys
import traceback
from importlib.machinery import PathFinder
from pathlib import Path


def main() -> None:
    sys.path.sort(key=_hides_ours)  # to the end, also for the processes that the command starts
    try:
        from validation import cli
    except Exception:  # Python would exit with 1, which is a verdict
        sys.stderr.write(f"{traceback.format_exc()}greyzone cannot start, and there is no verdict. Install it again.\n")
        sys.exit(2)
    cli.main()


def _hides_ours(entry: str) -> bool:
    found = (PathFinder.find_spec(name, [entry]) for name in ("validation", "device"))
    return any(spec and spec.loader for spec in found) and Path(entry).resolve() != Path(__file__).parent.resolve()

"""Each kind of protocol from `init` to `verify`, on its sample data and on ten times as many cases.

python -m tests.benchmarks.kinds [--scale 1 10] [--keep FOLDER] [KIND...]
"""

import argparse
import os
import time
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import validation
from tests.benchmarks.timing import apart, cost
from validation.endpoints import ENDPOINTS

TABLES = (
    "clinical",
    "ordinal",
    "nominal",
    "continuous",
    "survival",
    "comparison",
    "precision",
    "readers",
    "thresholds",
)
SIZES = {
    **{f"endpoints.{name}": ["CASES"] for name in ENDPOINTS},
    **{f"studies.{name}": ["CASES"] for name in ("comparison", "precision")},
    "studies.readers": ["PATIENTS", "SLIDES"],
}
GENERATORS = {
    "robustness": "validation.studies.explanation.samples.generate",
    "selection": "validation.develop.synthetic.generate",
    "patch": "validation.studies.patch.samples.generate",
    "explanation": "validation.studies.explanation.samples.generate",
}
COMMANDS = {
    "check": "check",
    "run": "run --no-report --out first",
    "again": "run --no-report --out second",
    "report": "report first --out report.pdf",
    "verify": "verify first",
}


def write_enlarged(kind, folder, scale):
    from validation.develop.synthetic import generate
    from validation.studies.starters import write_starter

    def larger(cohort, design):
        sites = tuple(site.model_copy(update={"cases": site.cases * scale}) for site in design.sites)
        return generate(cohort, design.model_copy(update={"sites": sites}))

    with ExitStack() as patches:
        for package, sizes in SIZES.items():
            samples = import_module(f"validation.{package}.samples")
            patches.enter_context(mock.patch.multiple(samples, **{n: getattr(samples, n) * scale for n in sizes}))
        if kind in GENERATORS:
            patches.enter_context(mock.patch(GENERATORS[kind], larger))
        write_starter(kind, folder)


def from_python(folder):
    """From an empty cache, once a first run has paid for the imports."""
    validation.run(folder / "protocol.yaml", folder / "third", report=False)
    os.environ["GREYZONE_CACHE"] = str(folder / "python-cache")
    start = time.perf_counter()
    validation.run(folder / "protocol.yaml", folder / "fourth", report=False)
    return time.perf_counter() - start


def measure(kind, scale, folder):
    os.environ |= {"GREYZONE_LEDGER": f"{folder}.jsonl", "GREYZONE_CACHE": f"{folder}-cache"}
    costs = {}
    if scale == 1:
        costs["init"] = cost(["init", kind, folder], folder.parent)
    else:
        apart(write_enlarged, kind, folder, scale)
    costs |= {name: cost(command.split(), folder) for name, command in COMMANDS.items()}
    seconds = {name: spent.seconds for name, spent in costs.items()}
    if scale == 1 or kind not in GENERATORS:  # where minutes go on slides, the interface makes no difference
        seconds["Python"] = apart(from_python, folder)
    timings = ", ".join(f"{name} {spent:.1f}" for name, spent in seconds.items())
    print(f"{kind} x{scale}: {timings} s; {max(spent.megabytes for spent in costs.values()):.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=[*TABLES, "suite", *GENERATORS])
    parser.add_argument("--scale", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the studies, to profile them")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for kind in arguments.kinds:
            for scale in arguments.scale:
                measure(kind, scale, (arguments.keep or Path(scratch)).resolve() / f"{kind}-{scale}")


if __name__ == "__main__":
    main()

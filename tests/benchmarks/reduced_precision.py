"""Whether reduced precision changes a call, on given slides and with thresholds moved to sit at their scores.

Needs hardware with a reduced format. Without arguments it makes a synthetic bundle and slides.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import device
from device.calls import SAFETY_FACTOR
from device.decision import Thresholds
from device.models.runtime import full_precision, reduced_format
from device.precision import REDUCED
from device.slide.files import find_slides
from tests.device.full_size import large_bundle, write_large

DISTANCES = (-1.2, -0.5, -1e-3, 0, 1e-3, 0.5, 1.2)
"""From the full-precision score to the threshold, in margins: the outer two are just far enough not to rescore."""


def compare(loaded, slides, mpp, hardware, near):
    full = device.Options(hardware=hardware)
    fast, original = replace(full, precision="fast"), loaded.manifest
    path = loaded.numeric_path(fast)
    if path.format == "float32":
        return print("This bundle's rounding error is unmeasured or too large, so it always runs in full precision.")
    moved, trials, changed, rescored = [], 0, 0, 0
    for number, slide in enumerate(slides):
        loaded.manifest = original
        exact = loaded.predict(slide, full, mpp=mpp)
        for name, called in exact.biomarkers.items() if exact.status == "scored" else ():
            biomarker = original.biomarkers[name]
            margin = SAFETY_FACTOR * biomarker.rounding_error[path.format]
            edges = [called.score + distance * margin for distance in DISTANCES if number < near]
            for thresholds in [biomarker.thresholds, *(Thresholds(negative=edge) for edge in edges)]:
                # In memory, because writing and loading a bundle for each threshold would take far longer.
                varied = {name: biomarker.model_copy(update={"thresholds": thresholds})}
                loaded.manifest = original.model_copy(update={"biomarkers": varied})
                result = loaded.predict(slide, fast, mpp=mpp)
                moved.append(abs(result.biomarkers[name].score - called.score))
                trials += 1
                changed += result.biomarkers[name].call != thresholds.call(called.score)
                rescored += result.numeric_path.rescored
    errors = ", ".join(f"{one.rounding_error[path.format]:g}" for one in original.biomarkers.values())
    print(f"{path}: the bundle's measured error is {errors}; scores moved by at most {max(moved):.2g}")
    return print(f"{changed} of {trials} calls changed on {len(slides)} slides; {rescored} were scored again in full")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, nargs="?")
    parser.add_argument("slides", type=Path, nargs="*")
    parser.add_argument("--mpp", type=float)
    parser.add_argument("--hardware", default="auto")
    parser.add_argument(
        "--emulate", choices=REDUCED, help="compute in this format on a processor that lacks it, slowly"
    )
    parser.add_argument("--near", type=int, default=20, help="how many slides get thresholds at their scores")
    given = parser.parse_args()
    if given.emulate:
        mock.patch("device.predict.reduced_format", lambda _: given.emulate).start()
    elif not reduced_format(full_precision(given.hardware).hardware):
        return print("This machine has no reduced precision, so there is nothing to compare.")
    with tempfile.TemporaryDirectory() as name:
        shares = () if given.slides else (0.05, 0.2, 0.4)
        slides = find_slides(given.slides)
        slides += [write_large(Path(name, f"{share}.svs"), 2048, 2048, 36, nuclei=share) for share in shares]
        bundle = given.bundle or large_bundle(Path(name, "bundle"), slides[0], measured=True).folder
        return compare(device.load(bundle), slides, given.mpp, given.hardware, given.near)


if __name__ == "__main__":
    main()

"""Whether reduced precision changes a call, on given slides and with thresholds moved to sit at their scores.

Needs hardware with a reduced format. Without arguments it makes a synthetic bundle and slides.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import device
from device.calls import SAFETY_FACTOR
from device.decision import Thresholds
from device.models.runtime import full_precision, reduced_format
from device.slide.files import find_slides
from tests.device.full_size import large_bundle, write_large

DISTANCES = (-1.2, -0.5, -1e-3, 0, 1e-3, 0.5, 1.2)
"""From the full-precision score to the threshold, in margins: the outer two are just far enough not to rescore."""


def compare(loaded, slides, mpp, hardware):
    full = device.Options(hardware=hardware)
    fast, original = replace(full, precision="fast"), loaded.manifest
    path = loaded.numeric_path(fast)
    if path.format == "float32":
        return print("This bundle's rounding error is unmeasured or too large, so it always runs in full precision.")
    moved, trials, changed, rescored = [], 0, 0, 0
    for slide in slides:
        loaded.manifest = original
        exact = loaded.predict(slide, full, mpp=mpp)
        for name, called in exact.biomarkers.items() if exact.status == "scored" else ():
            biomarker = original.biomarkers[name]
            margin = SAFETY_FACTOR * biomarker.rounding_error[path.format]
            near = [Thresholds(negative=called.score + distance * margin) for distance in DISTANCES]
            for thresholds in [Thresholds(), biomarker.thresholds, *near]:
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
    given = parser.parse_args()
    if not reduced_format(full_precision(given.hardware).hardware):
        return print("This machine has no reduced precision, so there is nothing to compare.")
    with tempfile.TemporaryDirectory() as name:
        shares = () if given.slides else (0.05, 0.2, 0.4)
        slides = find_slides(given.slides)
        slides += [write_large(Path(name, f"{share}.svs"), 2048, 2048, 36, nuclei=share) for share in shares]
        bundle = given.bundle or large_bundle(Path(name, "bundle"), slides[0], measured=True).folder
        return compare(device.load(bundle), slides, given.mpp, given.hardware)


if __name__ == "__main__":
    main()

"""One small study for each source: twelve cases that are called rightly, and a thirteenth without an answer."""

import sys

import torch

from tests.device.bundles import tiny_bundle
from tests.device.forms import HEAD, fed, fitted_head, tiles_of, tiny_encoder, wrap, write_features
from tests.device.slides import tissue, write_slide
from tests.validation.study import write_rows, write_study

COUNT = 12
CASES = [{"id": f"c{n}", "er": "pos" if n % 2 else "neg"} for n in range(COUNT + 1)]
LENIENT = {"acceptance": [{"id": "A", "biomarker": "ER", "metric": "accuracy", "at_least": 0.7}]}
OWN_RULE = LENIENT | {"biomarkers.ER.thresholds": None}
SLIDES = {"file": "slides.csv", "id": "id", "path": "path"}


def write_slides(folder):
    for n in range(COUNT):
        write_slide(folder / f"{n}.svs", tissue(192, 192, n, 0.45 if n % 2 else 0.05))
    write_rows(folder / "slides.csv", [{"id": f"c{n}", "path": f"{n}.svs"} for n in range(COUNT)])


def scores(folder):
    return write_study(folder, LENIENT, CASES, [{"id": f"c{n}", "p": 0.1 + 0.8 * (n % 2)} for n in range(COUNT)]), []


def calls(folder):
    device = {"device.scores": None, "device.calls": {"file": "scores.csv", "id": "id", "columns": {"ER": "call"}}}
    rows = [{"id": f"c{n}", "call": "Positive" if n % 2 else "NEG"} for n in range(COUNT)]
    return write_study(folder, OWN_RULE | device, CASES, [*rows, {"id": f"c{COUNT}", "call": "Failed"}]), []


def bundle(folder):
    protocol = write_study(folder, OWN_RULE | {"device": {"bundle": "bundle", "slides": SLIDES}}, CASES)
    tiny_bundle(folder / "bundle")
    write_slides(folder)
    return protocol, []


def features(folder):
    protocol = write_study(folder, OWN_RULE | {"device": {"bundle": "bundle", "features": SLIDES}}, CASES)
    torch.save(fitted_head().state_dict(), folder / "clam.pt")
    wrap(folder, HEAD)
    for n in range(COUNT):
        tiles = tiles_of(tissue(192, 192, n, 0.45 if n % 2 else 0.05))
        write_features(folder / f"{n}.h5", tiny_encoder()(fed(tiles)).numpy())
    write_rows(folder / "slides.csv", [{"id": f"c{n}", "path": f"{n}.h5"} for n in range(COUNT)])
    return protocol, []


def command(folder):
    program = {"command": [sys.executable, "-S", "score.py", "{slide}"], "files": "score.py", "slides": SLIDES}
    protocol = write_study(folder, LENIENT | {"device": {"name": "model", "version": "1", **program}}, CASES)
    for n in range(COUNT):
        (folder / f"{n}.dat").write_text(f"{0.1 + 0.8 * (n % 2)} of slide {n}")
    write_rows(folder / "slides.csv", [{"id": f"c{n}", "path": f"{n}.dat"} for n in range(COUNT)])
    (folder / "score.py").write_text("import sys; print('{\"ER\": %s}' % open(sys.argv[1]).read().split()[0])")
    return protocol, ["--allow-command"]


SOURCE_STUDIES = {"command": command, "scores": scores, "calls": calls, "bundle": bundle, "features": features}
"""Each writes its study into a folder, and gives the protocol and the options that `run` needs."""

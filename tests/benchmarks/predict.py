"""Tiles a second from file to call, with Macenko, for each kind of slide and bundle.

With --bundle and --slide it times just that pair. --peer then names a command to run on the same slide, which prints
a line of JSON with `tiles_per_s`; it may be given once for each of the peer's settings.
"""

import argparse
import json
import shlex
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import device
from device.early import EarlyCalls
from tests.device.full_size import large_bundle, write_large


def timed(label, bundle, slide, options, repeats=1):
    loaded = device.load(bundle)
    for _ in range(repeats):
        result = loaded.predict(slide, options)
        assert result.status == "scored", result.message
        rate, usable = result.quality.usable / result.seconds, result.quality.usable
        print(
            f"{label:<36}{rate:9,.1f} tiles/s  {result.tiles:,} of {usable:,} tiles scored in {result.seconds:.2f} s, "
            f"{result.numeric_path}",
            flush=True,
        )
    return rate


def against_peer(arguments, fast):
    ours = timed("greyzone", arguments.bundle, arguments.slide, fast, arguments.repeats)
    if device.load(arguments.bundle).numeric_path(fast).format != "float32":
        full = replace(fast, precision="full")
        timed("greyzone, full precision", arguments.bundle, arguments.slide, full, arguments.repeats)
    rates = []
    for command in arguments.peer:
        printed = subprocess.run([*shlex.split(command), arguments.slide], capture_output=True, text=True, check=True)
        line = printed.stdout.splitlines()[-1]
        rates.append(json.loads(line)["tiles_per_s"])
        print(f"{command}: {line}", flush=True)
    if rates:
        print(f"{ours / max(rates):.2f} times the peer at its best")


def every_kind(folder, tiles, fast):
    def slide(name, count, mpp=0.5, codec="jpeg"):
        side = round((count / 0.3) ** 0.5 * 256 * 0.5 / mpp)
        return write_large(folder / f"{name}.svs", side, side, count, mpp, codec)

    usual = slide("usual", tiles)
    measured = tiles > 1000  # on a small run, measuring the rounding error would take longer than the rest

    def bundle(name, **how):
        return large_bundle(folder / name, usual, measured=measured, **how).folder

    resnet = bundle("resnet")
    timed("ResNet-34, JPEG, 20x", resnet, usual, fast)
    timed("ResNet-34, JPEG, 40x", resnet, slide("40x", tiles, mpp=0.25), fast)
    timed("ResNet-34, JPEG 2000, 20x", resnet, slide("j2k", tiles, codec="jpeg2000"), fast)
    timed("ResNet-34, JPEG 2000, 40x", resnet, slide("j2k-40x", tiles, mpp=0.25, codec="jpeg2000"), fast)
    timed("3 ResNet-34 and a tumour model", bundle("three", biomarkers=("ER", "PR", "HER2"), tumour=True), usual, fast)
    timed("DenseNet-121", bundle("densenet", backbone="densenet121"), usual, fast)
    early = bundle("early", early_calls=EarlyCalls(risk=1e-4))
    timed("ResNet-34, early call", early, slide("large", max(tiles, 10_000)), fast)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--slide", type=Path)
    parser.add_argument("--peer", action="append", default=[])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--tiles", type=int, default=200, help="on each synthetic slide; 20000 suits a GPU")
    parser.add_argument("--hardware", default="auto")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    fast = replace(device.FAST, hardware=arguments.hardware, workers=arguments.workers)
    if arguments.slide:
        return against_peer(arguments, fast)
    with tempfile.TemporaryDirectory() as folder:
        return every_kind(Path(folder), arguments.tiles, fast)


if __name__ == "__main__":
    main()

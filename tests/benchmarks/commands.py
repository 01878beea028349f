"""The commands that `kinds` leaves out, and a slide of ten times the usual size through each interface."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.samples import write_mosaic, write_specification
from tests.benchmarks.score_tables import enlarged
from tests.benchmarks.timing import apart, cost
from tests.device.service.harness import Server, result, submit

ONCE = (
    "doctor",
    "templates templates",
    "keygen key --name QA --no-passphrase",
    "bundle create weights/bundle.yaml --out bundle",
    "bundle show bundle",
    "verify bundle",
    "predict bundle mosaic.svs",
    "predict bundle mosaic.svs --out calls",
)
ON_A_STUDY = (
    "lock --first-use",
    "run --out record",
    "verify record",
    "sign record --key ../key --role QA --meaning approved",
    "report record --out signed.pdf",
    "ledger",
)
TILES = {"small": 100, "usual": 10_000, "large": 100_000}


def run(command, folder):
    print(f"  {command}: {cost(command.split(), folder)}", flush=True)


def write_slides(folder):
    from device.early import EarlyCalls
    from device.settings import Preprocessing, Tiles
    from tests.device.bundles import tiny_bundle
    from tests.device.full_size import large_bundle, write_large

    for name, tiles in TILES.items():
        side = round((tiles / 0.6) ** 0.5 * 256)
        write_large(folder / f"{name}.svs", side, side, tiles)
    large_bundle(folder / "early", folder / "small.svs", early_calls=EarlyCalls(risk=1e-4))
    tiny_bundle(folder / "light", preprocessing=Preprocessing(tiles=Tiles(size=64, mpp=2)))


def from_python(folder):
    import device

    loaded = device.load(folder / "early")
    loaded.prepare(device.FAST)
    for name in TILES:
        found = loaded.predict(folder / f"{name}.svs", device.FAST)
        tiles = found.quality.usable + found.unchecked
        print(f"  Python, {name}: {found.seconds:.2f} s, {found.tiles} of {tiles:,} tiles", flush=True)


def over_http(folder):
    start = time.perf_counter()
    with Server(folder / "early", folder, "--slides", folder) as server:
        print(f"  serve, until it answers: {time.perf_counter() - start:.2f} s")
        for name in TILES:
            start = time.perf_counter()
            assert result(server.http, submit(server.http, json={"path": f"{name}.svs"}))["status"] == "scored"
            print(f"  HTTP, {name}: {time.perf_counter() - start:.2f} s", flush=True)


def main(folder):
    os.environ["GREYZONE_LEDGER"] = f"{folder}/ledger.jsonl"
    write_specification(folder / "weights")
    write_mosaic(folder / "mosaic.svs", 5_000)
    for command in ONCE:
        run(command, folder)
    for cases in (1_000, 10_000):
        print(f"A clinical study of {cases:,} synthetic cases")
        study = enlarged(folder / str(cases), cases, 4).parent
        os.environ["GREYZONE_LEDGER"] = f"{study}.jsonl"
        for command in ON_A_STUDY:
            run(command, study)
    print("A ResNet-34 with early calls, on clear synthetic slides")
    apart(write_slides, folder)
    for name in TILES:
        run(f"predict early {name}.svs", folder)
    apart(from_python, folder)
    over_http(folder)
    print("Every tile, with a tiny network and all outputs")
    run("predict light large.svs --out large", folder)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))

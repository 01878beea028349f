"""A new head's clinical study on features that are at hand, beside its bare matrix products plus reading.

The study is the whole command, with its imports and without its PDF. Both are given in processor time and by the clock.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import torch
from safetensors import safe_open

import device
from device.files import cache_folder, sha256
from device.types import TileCounts, TileOutputs
from tests.benchmarks.encoders import write_clam
from tests.benchmarks.timing import cost
from tests.device.forms import export, wrap, write_features
from tests.device.slides import tissue, write_slide
from tests.validation.study import write_rows, write_study


def timed(work, who):
    def now():
        usage = resource.getrusage(who)
        return np.array([usage.ru_utime + usage.ru_stime, time.perf_counter()])

    start = now()
    work()
    return now() - start


def from_h5(path):
    with h5py.File(path) as file:
        return file["features"][()]


def from_cache(path):
    with safe_open(path, "numpy") as file:
        return file.get_tensor("values")[0]


def bare(files, read):
    hidden, gates = torch.randn(1024, 512), torch.randn(512, 512)
    for file in files:
        (torch.from_numpy(read(file)) @ hidden) @ gates


def main(folder, slides, tiles):
    os.environ |= {"GREYZONE_CACHE": str(folder / "cache"), "GREYZONE_LEDGER": str(folder / "ledger.jsonl")}
    network = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 1024))
    encoder = {"onnx": export(network, torch.zeros(2, 3, 64, 64), folder / "encoder.onnx")}
    loaded = wrap(folder, {"encoder": encoder, "head": write_clam(folder / "head.pt")})
    # The cache is filled as last week's study would have left it, without the hours that an encoder would take.
    cache = loaded._feature_cache(device.Options(feature_cache=cache_folder("features")), None)
    rng, places = np.random.default_rng(0), np.zeros((tiles, 2), np.int64)
    for n in range(slides):
        features = rng.random((tiles, 1024), np.float32)
        write_features(folder / f"{n}.h5", features, encoder="encoder")
        outputs = TileOutputs(places, 64, {cache.computations[0]: features[None]}, TileCounts(usable=tiles), 0.5)
        cache.write(sha256(write_slide(folder / f"{n}.svs", tissue(128, 128, n))), outputs)
    time.sleep(5)  # the hash of a file that has only just been written is not remembered
    cases = [{"id": f"c{n}", "er": "pos" if n % 2 else "neg"} for n in range(slides)]
    ways = {
        "features": ("h5", list(folder.glob("*.h5")), from_h5),
        "slides": ("svs", list(cache.folder.rglob("*.safetensors")), from_cache),
    }
    for key, (suffix, files, read) in ways.items():
        table = {"file": "files.csv", "id": "id", "path": "path"}
        changes = {"biomarkers.ER.thresholds": None, "device": {"bundle": str(loaded.bundle.folder), key: table}}
        protocol = write_study(folder / key, changes, cases)
        rows = [{"id": f"c{n}", "path": folder / f"{n}.{suffix}"} for n in range(slides)]
        write_rows(folder / key / "files.csv", rows)
        floor = timed(lambda: bare(files, read), resource.RUSAGE_SELF)  # noqa: B023
        study = timed(lambda: cost(["run", protocol, "--no-report"], folder), resource.RUSAGE_CHILDREN)  # noqa: B023
        for clock, ours, theirs in zip(("processor", "clock"), study, floor, strict=True):
            print(f"{key}, {clock}: study {ours:.1f} s, bare {theirs:.1f} s, {ours / theirs:.2f} times", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slides", type=int, default=200)
    parser.add_argument("--tiles", type=int, default=5000)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), **vars(parser.parse_args()))

"""How much of a training's time goes to the network.

The network's time is that inside its updates and validation passes, by the GPU's own clock if there is one. The
training's time is all of `train`, which also builds the network, reads and augments tiles, judges and writes.

    python -m tests.benchmarks.training_busy [--backbone resnet34] [--size 256] [--batch 64] [--steps 500]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from validation.develop.bags import Bag, StoredTiles
from validation.develop.loop import Loop, hardware
from validation.develop.networks import Learner
from validation.develop.training import train
from validation.protocol.training import NetworkDesign, Training

EPOCHS = 2
SLIDES = 40


def stored_bags(folder, size, tiles):
    rng = np.random.default_rng(0)
    for number in range(SLIDES):
        path = folder / f"{number}.tiles"
        rng.integers(0, 256, (tiles, size, size, 3), dtype=np.uint8).tofile(path)
        yield Bag(StoredTiles(path, size), np.full(tiles, number % 2))


def now():
    if not torch.cuda.is_available():
        return time.perf_counter()
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def between(start, end):
    if isinstance(start, float):
        return end - start
    end.synchronize()
    return start.elapsed_time(end) / 1000


def timed(method, spans):
    def wrapper(*arguments):
        start = now()
        result = method(*arguments)
        spans.append((start, now()))
        return result

    return wrapper


def main():
    cuda = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="resnet34")
    parser.add_argument("--size", type=int, default=256 if cuda else 64)
    parser.add_argument("--batch", type=int, default=64 if cuda else 32)
    parser.add_argument("--steps", type=int, default=500 if cuda else 12, help="per epoch")
    options = parser.parse_args()
    architecture = NetworkDesign(backbone=options.backbone, weights="random", decoder="vae")
    settings = Training(epochs=EPOCHS, steps_per_epoch=options.steps, batch_size=options.batch)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GREYZONE_CACHE"] = folder
        bags = list(stored_bags(Path(folder), options.size, options.batch))
        held_out = bags[: max(2, min(options.steps // 4, SLIDES))]
        spans = []
        Loop.step = timed(Loop.step, spans)
        Learner.forward = timed(Learner.forward, spans)  # with a decoder, only validation calls it
        start = now()
        train(architecture, settings, classes=2, training=bags, validation=held_out, seed=0)
        whole, network = between(start, now()), sum(between(*span) for span in spans)
    print(
        f"{options.backbone} + VAE on {hardware()}, {options.size} px, {EPOCHS} x {options.steps} steps of "
        f"{options.batch}: {whole:.1f} s, {EPOCHS * options.steps * options.batch / whole:,.0f} tiles a second, "
        f"network busy {network / whole:.0%}"
    )


if __name__ == "__main__":
    main()

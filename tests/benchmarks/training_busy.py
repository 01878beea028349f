"""How much of a training's time goes to the network.

The network's time is that of the same steps and validation passes on a batch that already lies on the device.
The training's time is all of `train`: building the network, reading and augmenting tiles, judging and writing.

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
from validation.develop.networks import Learner, usual_scaling
from validation.develop.training import train
from validation.protocol.training import Architecture, Training

EPOCHS = 2
SLIDES = 40


def stored_bags(folder, size, tiles):
    rng = np.random.default_rng(0)
    for number in range(SLIDES):
        path = folder / f"{number}.tiles"
        rng.integers(0, 256, (tiles, size, size, 3), dtype=np.uint8).tofile(path)
        yield Bag(StoredTiles(path, size), np.full(tiles, number % 2))


def seconds(action, times=1):
    start = time.perf_counter()
    for _ in range(times):
        action()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def network_seconds(architecture, settings, size, validation_batches):
    loop = Loop(Learner(architecture, settings, 2, size, usual_scaling(architecture.backbone)), "")
    tiles = torch.rand(settings.batch_size, size, size, 3, device=hardware())
    labels = torch.arange(settings.batch_size, device=hardware()) % 2

    def each(action):
        seconds(action, 2)
        repeats = min(settings.steps_per_epoch, 40)
        return seconds(action, repeats) / repeats

    step = each(lambda: loop.step(tiles, labels))
    loop.learner.eval()
    with torch.no_grad(), loop.mixed_precision:
        forward = each(lambda: loop.learner(tiles))
    return EPOCHS * (settings.steps_per_epoch * step + validation_batches * forward)


def main():
    cuda = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="resnet34")
    parser.add_argument("--size", type=int, default=256 if cuda else 64)
    parser.add_argument("--batch", type=int, default=64 if cuda else 32)
    parser.add_argument("--steps", type=int, default=500 if cuda else 12, help="per epoch")
    options = parser.parse_args()
    architecture = Architecture(backbone=options.backbone, weights="random", decoder="vae")
    settings = Training(epochs=EPOCHS, steps_per_epoch=options.steps, batch_size=options.batch)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GREYZONE_CACHE"] = folder
        bags = list(stored_bags(Path(folder), options.size, options.batch))
        held_out = bags[: max(2, min(options.steps // 4, SLIDES))]
        network = network_seconds(architecture, settings, options.size, len(held_out))
        whole = seconds(lambda: train(architecture, settings, classes=2, training=bags, validation=held_out, seed=0))
    print(
        f"{options.backbone} + VAE on {hardware()}, {options.size} px, {EPOCHS} x {options.steps} steps of "
        f"{options.batch}: {whole:.1f} s, {EPOCHS * options.steps * options.batch / whole:,.0f} tiles a second, "
        f"network busy {network / whole:.0%}"
    )


if __name__ == "__main__":
    main()

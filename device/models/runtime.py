"""Executes a bundle's networks on the hardware at hand."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load
from torch import Tensor

from device.errors import InputError
from device.models import cuda
from device.models.arithmetic import exact_float32
from device.models.networks import Scale, restore
from device.models.tuning import tuned
from device.scorer import Classifier, Network
from device.slide.stain import Normaliser
from device.types import Hardware, NumberFormat, NumericPath, Pixels

Logits = NDArray[np.float32]
"""Networks x tiles x outputs."""
Forward = Callable[[Tensor], Tensor]


def full_precision(hardware: Hardware) -> NumericPath:
    found = hardware != "cpu" and torch.cuda.is_available()
    if hardware == "cuda" and not found:
        raise InputError("CUDA was asked for, and torch finds no GPU. `greyzone doctor` says what is lacking.")
    return NumericPath(hardware="cuda" if found else "cpu", format="float32")


def reduced_format(hardware: str) -> NumberFormat | None:
    """The short format that this hardware computes in natively. An emulated one would be slower, not faster."""
    if hardware == "cuda":
        return "float16" if torch.cuda.get_device_capability() >= (7, 0) else None
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else None


def default_batch(path: NumericPath, size: int) -> int:
    """As many pixels as fill a GPU, or as stay within the cache of a CPU."""
    return max(min((75 if path.hardware == "cuda" else 7) * 256**2 // size**2, 256), 1)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """A batch for each core is faster than all cores on each batch, and by far on a machine that has other work."""
    before = torch.get_num_threads()
    if before == 1:
        yield
        return
    torch.set_num_threads(1)  # for this thread, and for those that start before the block ends
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Runner:
    """Some scorers, loaded and ready to take tiles from any thread."""

    def __init__(self, path: NumericPath, forwards: Sequence[Sequence[Forward]], batch: int) -> None:
        self.path, self._forwards, self.batch = path, forwards, batch

    def __call__(
        self, pixels: Pixels, normaliser: Normaliser | None, only: Sequence[int] | None = None
    ) -> list[Logits]:
        """The logits of each scorer, or of `only` those. The tiles are normalised once for all of them."""
        on_gpu = self.path.hardware == "cuda"
        chosen = self._forwards if only is None else [self._forwards[index] for index in only]
        with torch.inference_mode(), one_torch_thread(), exact_float32():
            tiles = cuda.upload(torch.from_numpy(pixels)) if on_gpu else torch.from_numpy(pixels)
            tiles = normaliser(tiles) if normaliser else tiles
            logits = [torch.stack([forward(tiles) for forward in forwards]) for forwards in chosen]
            # Copies, because each small block that torch keeps would pin a large freed one in memory.
            return [np.array(tensor.numpy()) for tensor in (cuda.download(logits) if on_gpu else logits)]


class Runtime:
    """Loads each network once for each way of running it."""

    def __init__(self, weights: Callable[[Network], bytes]) -> None:
        self._weights = weights
        self._loaded: dict[object, Forward] = {}
        self._lock = threading.Lock()

    def runner(self, scorers: Sequence[Classifier], size: int, path: NumericPath, batch: int | None = None) -> Runner:
        batch = batch or default_batch(path, size)

        def forward(network: Network, outputs: int) -> Forward:
            key = network.model_dump_json(), path.format, (size, batch) if path.hardware == "cuda" else None
            if key not in self._loaded:
                self._loaded[key] = self._load(network, outputs, size, path, batch)
            return self._loaded[key]

        with self._lock, one_torch_thread(), exact_float32():
            forwards = [[forward(network, len(scorer.outputs)) for network in scorer.networks] for scorer in scorers]
            if path.hardware == "cuda":
                cuda.warm_up(batch, size)
        return Runner(path, forwards, batch)

    def plain(self, network: Network, outputs: int) -> torch.nn.Module:
        return restore(network, outputs, load(self._weights(network)))

    def _load(self, network: Network, outputs: int, size: int, path: NumericPath, batch: int) -> Forward:
        scale, number = Scale(network), getattr(torch, path.format)
        winograd = (path.hardware, path.format) == ("cpu", "float32")
        model = tuned(self.plain(network, outputs), scale(example_tile(size)), winograd=winograd)
        scale, model = scale.to(path.hardware), model.to(path.hardware, number)

        def forward(tiles: Tensor) -> Tensor:
            logits: Tensor = model(scale(tiles).to(number))
            return logits.float()

        return cuda.Recorded(forward, batch, size) if path.hardware == "cuda" else forward


def example_tile(size: int) -> Tensor:
    return torch.randint(256, (1, size, size, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))

"""Keeps a GPU busy from many threads."""

import functools
import threading
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from device.models.arithmetic import exact_float32
from device.slide.stain import Normaliser
from device.threads import cores, in_parallel


class Recorded:
    """A network recorded as a CUDA graph for one batch size, so that a batch costs Python one call, not hundreds."""

    def __init__(self, network: Callable[[Tensor], Tensor], batch: int, size: int) -> None:
        self._lock = threading.Lock()
        self._tiles = torch.zeros(batch, size, size, 3, dtype=torch.uint8, device="cuda")
        self._network = network  # the graph points into its weights
        self._graph = torch.cuda.CUDAGraph()
        with torch.no_grad(), exact_float32():
            network(self._tiles)
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                self._logits = network(self._tiles)

    def __call__(self, tiles: Tensor) -> Tensor:
        with self._lock:
            self._tiles[: len(tiles)] = tiles
            self._graph.replay()
            return self._logits[: len(tiles)].clone()


@functools.cache
def warm_up(batch: int, size: int) -> None:
    """Pay now for what each thread's first batch would: pinned memory, a cuBLAS handle, and loading kernels."""
    cv2.setNumThreads(0)  # every core already has a worker, and OpenCV's own threads would spin beside them
    together = threading.Barrier(cores())

    def rehearse(_: int) -> None:
        together.wait()
        tiles = upload(torch.zeros(batch, size, size, 3, dtype=torch.uint8))
        download([Normaliser(np.eye(3), np.zeros(3))(tiles)[:, 0, 0]])

    list(in_parallel(rehearse, range(together.parties), together.parties))


def upload(tiles: Tensor) -> Tensor:
    return tiles.pin_memory().to("cuda", non_blocking=True)


def download(tensors: list[Tensor]) -> list[Tensor]:
    """Sleeps while it waits: the usual copy spins, on a core that could be decoding."""
    copies = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
    done = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
    done.record()
    done.synchronize()
    return [copy.clone() for copy in copies]

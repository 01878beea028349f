"""Labelled tiles, a bag to a slide, and the batches that are drawn from them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from device.types import Pixels

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class StoredTiles:
    """Raw RGB tiles in a file that is named after what it holds. It is opened only to be read: there are thousands."""

    path: Path
    size: int

    def __len__(self) -> int:
        return self.path.stat().st_size // (self.size * self.size * 3)

    def __getitem__(self, indices: Indices) -> Pixels:
        tiles = np.empty((len(indices), self.size, self.size, 3), np.uint8)
        with self.path.open("rb", buffering=0) as file:
            for tile, index in zip(tiles, indices, strict=True):
                file.seek(index * tile.nbytes)
                file.readinto(tile.data)
        return tiles


@dataclass(frozen=True, eq=False)
class Bag:
    pixels: Pixels | StoredTiles
    """Tiles x height x width x RGB."""
    labels: Indices
    """Each tile's class."""

    @cached_property
    def digest(self) -> str:
        stored = self.pixels
        content = stored.path.name.encode() if isinstance(stored, StoredTiles) else np.ascontiguousarray(stored).data
        return hashlib.sha256(content).hexdigest() + hashlib.sha256(self.labels.astype(np.int64).data).hexdigest()


class BalancedBatches:
    """Batches in which neither a common class nor a large slide outweighs the others.

    A batch depends on the seed and its step alone, so any worker can make it, and a resumed training sees the same.
    """

    def __init__(self, bags: Sequence[Bag], classes: int, size: int, seed: int) -> None:
        self.size, self.seed = size, seed
        self.pools = [
            [(bag, tiles) for bag in bags if len(tiles := np.flatnonzero(bag.labels == label))]
            for label in range(classes)
        ]

    def __getitem__(self, step: int) -> tuple[Pixels, Indices]:
        rng = np.random.default_rng([self.seed, step])
        labels = (step * self.size + np.arange(self.size)) % len(self.pools)
        tiles = []
        for label in labels:
            bag, candidates = self.pools[label][rng.integers(len(self.pools[label]))]
            tiles.append(bag.pixels[candidates[rng.integers(len(candidates), size=1)]])
        return np.concatenate(tiles), labels


class OrderedBatches:
    """Every tile once, in order."""

    def __init__(self, bags: Sequence[Bag], size: int) -> None:
        self.bags, self.size = bags, size
        self.ends = np.cumsum([len(bag.labels) for bag in bags])

    def __len__(self) -> int:
        return int(-(-self.ends[-1] // self.size))

    def __getitem__(self, step: int) -> Pixels:
        positions = np.arange(step * self.size, min((step + 1) * self.size, self.ends[-1]))
        owners = np.searchsorted(self.ends, positions, side="right")
        starts = np.r_[0, self.ends]
        return np.concatenate([self.bags[i].pixels[positions[owners == i] - starts[i]] for i in np.unique(owners)])

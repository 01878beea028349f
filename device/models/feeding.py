"""From tiles to a network's input."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from device.settings import Feeding, Resize


def resized(tiles: Tensor, resize: Resize | None) -> Tensor:
    """By Pillow, which torchvision calls too. Other libraries' filters of the same name give other pixels."""
    if resize is None:
        return tiles
    side, method = resize.crop or resize.size, Image.Resampling[resize.method.upper()]
    start = round((resize.size - side) / 2)
    each = (Image.fromarray(tile).resize((resize.size, resize.size), method) for tile in tiles.cpu().numpy())
    pictures = np.stack([np.asarray(picture, np.uint8) for picture in each])
    return torch.from_numpy(pictures[:, start : start + side, start : start + side]).to(tiles.device)


class Scale(nn.Module):
    """From uint8 tiles with the colour last to what a network takes."""

    def __init__(self, feeding: Feeding) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(feeding.mean).view(3, 1, 1))
        self.std = nn.Buffer(255 * torch.tensor(feeding.std).view(3, 1, 1))
        self._bgr = feeding.bgr

    def forward(self, tiles: Tensor) -> Tensor:
        scaled = (tiles.permute(0, 3, 1, 2) - self.mean).div_(self.std)
        return scaled.flip(1) if self._bgr else scaled


def to_input(tiles: Tensor, feeding: Feeding) -> Tensor:
    """Float n x 3 x height x width, from uint8 n x height x width x 3."""
    return Scale(feeding).to(tiles.device).forward(resized(tiles, feeding.resize))


def noise_tiles(size: int, count: int = 1) -> Tensor:
    """Something to try a network on."""
    return torch.randint(256, (count, size, size, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))

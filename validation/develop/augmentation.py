"""Random orientation and colour, for a whole batch at once on the device that trains."""

import math

import torch
from torch import Tensor

from validation.protocol.training import Augmentation


def augment(tiles: Tensor, settings: Augmentation) -> Tensor:
    """Takes uint8 tiles x height x width x RGB, and gives the same with intensities from 0 to 1."""
    count, device = len(tiles), tiles.device
    if settings.orientations:
        transpose, mirror, invert = torch.rand(3, count, 1, 1, 1, device=device) < 0.5
        tiles = torch.where(transpose, tiles.transpose(1, 2), tiles)
        tiles = torch.where(mirror, tiles.flip(2), tiles)
        tiles = torch.where(invert, tiles.flip(1), tiles)

    brightness, saturation, hue, contrast = torch.rand(4, count, 1, 1, device=device) * 2 - 1
    # Saturation scales, and hue turns, a colour about the grey axis: both are linear, so all four make one product.
    identity = torch.eye(3, device=device)
    about_grey = (identity.roll(1, 1) - identity.roll(-1, 1)) / math.sqrt(3)
    angle = 2 * math.pi * settings.hue * hue
    colour = 1 / 3 + (1 + settings.saturation * saturation) * (
        angle.cos() * (identity - 1 / 3) + angle.sin() * about_grey
    )
    gain = 1 + settings.contrast * contrast
    pixels = tiles.flatten(1, 2).float()
    mean = pixels.mean(1, keepdim=True) @ colour / 255
    offset = (1 - gain) * mean + settings.brightness * brightness
    return torch.baddbmm(offset, pixels, colour * gain / 255).clamp_(0, 1).view(tiles.shape)

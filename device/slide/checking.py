"""Reads a batch of tiles and checks them: the job that a thread or a process is handed."""

import numpy as np

from device.errors import InputError
from device.settings import Quality
from device.slide.grid import Grid, Numbers
from device.slide.quality import Verdict, Verdicts, check_tiles
from device.types import Alter, Pixels


def read_checked(grid: Grid, numbers: Numbers, limits: Quality | None, alter: Alter | None) -> tuple[Pixels, Verdicts]:
    pixels, decoded = grid.read(numbers)
    if alter:
        for index in np.flatnonzero(decoded):
            altered = alter(pixels[index])
            if (altered.shape, altered.dtype) != (pixels.shape[1:], pixels.dtype):
                raise InputError("`alter` must return uint8 pixels of the shape that it was given.")
            pixels[index] = altered
    checked = check_tiles(pixels, limits) if limits else Verdict.USABLE
    return pixels, np.where(decoded, checked, Verdict.CORRUPT).astype(np.int8)

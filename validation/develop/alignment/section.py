"""A slide or a plain image, read at any scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from device.slide import Slide
from validation.develop.alignment.pictures import Picture, Stained
from validation.develop.alignment.transforms import Points, shift, zoom

OVERVIEW = 1536


@dataclass(frozen=True)
class Section:
    slide: Slide

    def read(self, first: Points, last: Points, downsample: float) -> Picture:
        """The part of a box that lies on the slide, never enlarged."""
        downsample = max(1.0, downsample)
        # The reader keeps to whole pixels of one level, so the frame says exactly which those are.
        pixel, whole = self.slide.level_for(downsample).downsample, np.array([self.slide.width, self.slide.height])
        origin = np.clip(first, 0, whole - 1) // pixel * pixel
        size = np.maximum(1, (np.minimum(last, whole) - origin) // downsample).astype(int)
        pixels = self.slide.region(origin[0], origin[1], int(size[0]), int(size[1]), downsample)
        return Picture(pixels, shift(origin) @ zoom(np.round(size * downsample / pixel) * pixel / size))

    @cached_property
    def overview(self) -> Stained:
        whole = np.array([self.slide.width, self.slide.height], dtype=np.float64)
        return Stained(self.read(np.zeros(2), whole, whole.max() / OVERVIEW))

    def tissue(self, downsample: float) -> Stained:
        """The tissue without the glass around it, which is most of the slide for a biopsy."""
        first, last = self.overview.bounds
        margin = 16 * downsample
        return Stained(self.read(first - margin, last + margin, downsample))

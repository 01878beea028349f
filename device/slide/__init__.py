"""From a file to tiles: open, resolve the scale, cut, check and normalise."""

from device.slide.reader import Slide, open_slide
from device.types import Refusal

__all__ = ["Refusal", "Slide", "open_slide"]

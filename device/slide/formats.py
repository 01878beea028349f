"""Opens a file with the reader that suits it."""

from pathlib import Path

import numpy as np
import openslide
from PIL import Image, ImageFile, UnidentifiedImageError

from device.slide.pyramid import DAMAGED, WHITE, Level, Pyramid, on_white, unreadable
from device.slide.scanners import OpenSlidePyramid
from device.slide.tiff import TiffPyramid, open_tiff
from device.types import Pixels, Reason, Refusal


class PicturePyramid:
    """An ordinary PNG or JPEG. Its dots per inch describe a print, and are ignored."""

    in_memory = True
    origin = (0, 0)

    def __init__(self, path: Path) -> None:
        ImageFile.LOAD_TRUNCATED_IMAGES = False  # importing WeasyPrint turns it on, and what is missing would be black
        with Image.open(path, formats=["PNG", "JPEG"]) as picture:
            self._picture = Image.fromarray(on_white(np.asarray(picture.convert("RGBA"))))
            self.profile: bytes | None = picture.info.get("icc_profile")
        self.levels = [Level(0, *self._picture.size, 1.0)]
        self.mpp: tuple[float, float] | None = None

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        canvas = Image.new("RGB", (width, height), (WHITE,) * 3)
        canvas.paste(self._picture, (-x, -y))
        return np.asarray(canvas)

    def close(self) -> None:
        self._picture.close()


def open_pyramid(path: Path) -> Pyramid:
    try:
        with path.open("rb") as file:
            start = file.read(132)
        vendor = openslide.OpenSlide.detect_format(path)
        if vendor in ("aperio", "generic-tiff"):
            return _open_plain_tiff(path, vendor)
        if vendor:
            return OpenSlidePyramid(path)
        if start[128:] == b"DICM":
            raise Refusal(Reason.UNREADABLE, "The file is DICOM, but is damaged or is not a whole-slide image.")
        return _open_disowned_tiff(path) if start[:2] in (b"II", b"MM") else PicturePyramid(path)
    except Refusal:
        raise
    except Image.DecompressionBombError:
        raise Refusal(Reason.TOO_LARGE, "The picture is too large to read whole. Save it as a tiled TIFF.") from None
    except UnidentifiedImageError:
        raise Refusal(Reason.UNREADABLE, "The file is not a slide in any supported format.") from None
    except Exception as error:  # parsers fail on a damaged file in ways that cannot be listed
        raise unreadable(error) from error


def _open_plain_tiff(path: Path, vendor: str) -> Pyramid:
    if vendor == "generic-tiff":
        with open_tiff(path) as file:
            if file.is_ome:
                return TiffPyramid(path)
    try:
        return OpenSlidePyramid(path)
    except openslide.OpenSlideError as error:
        if "compression" not in str(error):
            raise
    return TiffPyramid(path)


def _open_disowned_tiff(path: Path) -> Pyramid:
    """OpenSlide disowns a scanner's file only if it is damaged, and what is left of it must not pass for the slide."""
    with open_tiff(path) as file:
        first = file.pages.first
        if first.is_svs or first.is_ndpi or first.is_scn or first.is_bif or first.is_philips:
            raise Refusal(Reason.UNREADABLE, DAMAGED)
    return TiffPyramid(path)

"""TIFF files that OpenSlide does not read: OME-TIFF, strips, and the codecs that it lacks."""

import logging
import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from device.slide.pyramid import DAMAGED, Level
from device.slide.segments import SegmentedImage
from device.slide.tiff_images import TiffImage, has_codec, is_decodable, without_aperio_fault
from device.types import Pixels, Reason, Refusal

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # the result says what is wrong with a file

_MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "INCH": 25_400.0}
_MICRONS["CENTIMETER"] = _MICRONS["cm"]
_CHANNELS = {"red": 0, "r": 0, "-16776961": 0, "green": 1, "g": 1, "16711935": 1, "blue": 2, "b": 2, "65535": 2}
"""By a channel's name in OME-XML or, if it has none, by its colour there."""


class TiffPyramid:
    in_memory = False
    origin = (0, 0)

    def __init__(self, path: Path) -> None:
        with ExitStack() as opening:
            file = opening.enter_context(open_tiff(path))
            _require_whole(file)
            series = max(file.series, key=lambda series: series.size)
            described = _ome_pixels(file, series)
            order = _channel_order(series, described)
            _require_brightfield(series, separate=bool(order))
            stored = [
                opening.enter_context(closing(TiffImage(_pages(level, order), file.filehandle.fileno())))
                for level in series.levels
            ]
            self._images: Sequence[SegmentedImage] = without_aperio_fault(stored) if file.is_svs else stored
            self.levels = [
                Level(index, *image.size, stored[0].size[0] / image.size[0]) for index, image in enumerate(stored)
            ]
            self.mpp = _declared_mpp(series.keyframe, described)
            self.profile = series.keyframe.iccprofile
            self._closing = opening.pop_all()

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        return self._images[level.index].read(x, y, width, height)

    def close(self) -> None:
        self._closing.close()


def open_tiff(path: Path) -> tifffile.TiffFile:
    """Never follows OME-XML to other files, which the slide's hash would not cover."""
    return tifffile.TiffFile(path, _multifile=False)


def _ome_pixels(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> ElementTree.Element | None:
    if not file.ome_metadata:
        return None
    return ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")[file.series.index(series)]


def _channel_order(series: tifffile.TiffPageSeries, described: ElementTree.Element | None) -> list[int]:
    """The pages of red, green and blue, if the file keeps them apart and says which is which."""
    channels = [] if described is None or series.keyframe.samplesperpixel > 1 else described.findall("{*}Channel")
    colours = [_CHANNELS.get((each.get("Name") or each.get("Color", "")).strip().lower(), -1) for each in channels]
    return [colours.index(colour) for colour in range(3)] if sorted(colours) == [0, 1, 2] else []


def _pages(level: tifffile.TiffPageSeries, order: list[int]) -> list[tifffile.TiffPage]:
    pages = [level[index] for index in order] or [level.keyframe]
    if any(page is None for page in pages):
        raise Refusal(Reason.UNREADABLE, "The image's colours are in several files. Export it as one.")
    return [page.aspage() for page in pages if page is not None]


def _declared_mpp(page: tifffile.TiffPage, described: ElementTree.Element | None) -> tuple[float, float] | None:
    if described is not None:
        units = [_MICRONS.get(described.get(f"PhysicalSize{axis}Unit", "µm"), 0) for axis in "XY"]
        sizes = [float(described.get(f"PhysicalSize{axis}", 0)) * unit for axis, unit in zip("XY", units, strict=True)]
    elif page.is_svs:
        stated = re.search(r"\|\s*MPP\s*=\s*([0-9.]+)\s*(\||$)", page.description)
        sizes = [float(stated[1]) if stated else 0] * 2
    else:
        unit = _MICRONS.get(tifffile.RESUNIT(page.resolutionunit).name, 0) if "XResolution" in page.tags else 0
        sizes = [unit / density if density else 0 for density in page.resolution]
    return (sizes[0], sizes[1]) if all(sizes) else None


def _require_whole(file: tifffile.TiffFile) -> None:
    first = file.pages.first
    end = max(map(sum, zip(first.dataoffsets, first.databytecounts, strict=True)))
    if end > file.filehandle.size:
        raise Refusal(Reason.UNREADABLE, DAMAGED)


def _require_brightfield(series: tifffile.TiffPageSeries, *, separate: bool) -> None:
    page = series.keyframe
    grey = separate and page.photometric == tifffile.PHOTOMETRIC.MINISBLACK
    if not grey and page.photometric not in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR):
        message = "The image is grey, or its channels are not named red, green and blue, as with fluorescence."
        raise Refusal(Reason.NOT_HE, message)
    if not has_codec(page):
        raise Refusal(Reason.UNREADABLE, "The image is compressed in an unknown way. Export it with JPEG or LZW.")
    if page.dtype != np.uint8 or not (grey or is_decodable(page)):
        raise Refusal(Reason.UNREADABLE, "The image is not stored as 8-bit RGB. Export it as that.")
    if series.size != page.size * (3 if separate else 1):
        raise Refusal(Reason.UNREADABLE, "The image has several focal planes or times. Export one of them.")

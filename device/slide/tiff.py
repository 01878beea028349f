"""Reads the tiles of a TIFF file directly: OME-TIFF, which OpenSlide lacks, and JPEG, several times faster."""

import logging
import os
from pathlib import Path
from typing import cast
from xml.etree import ElementTree

import numpy as np
import simplejpeg
import tifffile

from device.slide.source import WHITE, Level, UndecodableError
from device.types import Pixels, Reason, Refusal

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # the result says what is wrong with a file

MAX_SEGMENT_PIXELS = 2**27
_MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "INCH": 25_400.0}
_MICRONS["CENTIMETER"] = _MICRONS["cm"]
_RGB, _YCBCR = tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR


class TiffImage:
    """One level, stored as tiles or strips."""

    def __init__(self, page: tifffile.TiffPage, descriptor: int) -> None:
        self._page, self._descriptor = page, descriptor
        self._height, self._width = (page.tilelength, page.tilewidth) if page.is_tiled else self._strip(page)
        self._rows, self._columns = -(-page.imagelength // self._height), -(-page.imagewidth // self._width)
        self._planes = page.samplesperpixel if page.planarconfig == tifffile.PLANARCONFIG.SEPARATE else 1
        self._decode = page.decode
        self._jpeg_header = _jpeg_header(page) if is_plain_jpeg(page) else None
        if self._height * self._width > MAX_SEGMENT_PIXELS:
            raise Refusal(Reason.TOO_LARGE, "The image is stored in blocks too large to read. Save it with tiles.")

    @staticmethod
    def _strip(page: tifffile.TiffPage) -> tuple[int, int]:
        return min(page.rowsperstrip, page.imagelength), page.imagewidth

    def read(self, x: int, y: int, width: int, height: int) -> Pixels:
        left, top = max(x, 0), max(y, 0)
        right, bottom = min(x + width, self._page.imagewidth), min(y + height, self._page.imagelength)
        if (left, top, right, bottom) != (x, y, x + width, y + height):
            padded = np.full((height, width, 3), WHITE, np.uint8)
            if left < right and top < bottom:
                padded[top - y : bottom - y, left - x : right - x] = self.read(left, top, right - left, bottom - top)
            return padded
        pixels = np.empty((height, width, 3), np.uint8)
        for row in range(y // self._height, (bottom - 1) // self._height + 1):
            for column in range(x // self._width, (right - 1) // self._width + 1):
                down, across = row * self._height - y, column * self._width - x
                part = pixels[max(down, 0) : down + self._height, max(across, 0) : across + self._width]
                try:
                    segment = self._segment(row * self._columns + column)[max(-down, 0) :, max(-across, 0) :]
                    part[:] = segment[: part.shape[0], : part.shape[1]]
                except (ValueError, RuntimeError, IndexError) as error:
                    raise UndecodableError(str(error)) from error
        return pixels

    def _segment(self, index: int) -> Pixels:
        if not self._page.databytecounts[index]:
            return np.full((self._height, self._width, 3), WHITE, np.uint8)
        if self._jpeg_header:
            # Strictly, because libjpeg only warns about most damage, and fills in grey.
            jpeg = self._jpeg_header + _without_header(self._bytes(index))
            height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
            if height > self._height or width > self._width:
                raise ValueError("a tile is larger than the file declares")
            return cast(Pixels, simplejpeg.decode_jpeg(jpeg, strict=True))
        places = range(index, self._planes * self._rows * self._columns, self._rows * self._columns)
        planes = [self._decode(self._bytes(at), at, jpegtables=self._page.jpegtables)[0] for at in places]
        samples = np.concatenate(planes, axis=-1)[0]
        premultiplied = tifffile.EXTRASAMPLE.ASSOCALPHA in self._page.extrasamples
        opaque = not premultiplied and tifffile.EXTRASAMPLE.UNASSALPHA not in self._page.extrasamples
        return cast(Pixels, samples[..., :3]) if opaque else on_white(samples, premultiplied=premultiplied)

    def _bytes(self, index: int) -> bytes:
        size = min(self._page.databytecounts[index], 8 * self._height * self._width + 2**16)
        return os.pread(self._descriptor, size, self._page.dataoffsets[index])


class TiffSource:
    def __init__(self, path: Path) -> None:
        self._file = open_tiff(path)
        try:
            _require_whole(self._file)
            series = max(self._file.series, key=lambda series: series.size)
            _require_brightfield(series)
            pages = [level.keyframe for level in series.levels]
            self._images = [TiffImage(page, self._file.filehandle.fileno()) for page in pages]
            self.levels = [
                Level(index, page.imagewidth, page.imagelength, pages[0].imagewidth / page.imagewidth)
                for index, page in enumerate(pages)
            ]
            self.mpp = self._declared_mpp(self._file.series.index(series), pages[0])
            self.profile = pages[0].iccprofile
        except BaseException:
            self.close()
            raise

    def _declared_mpp(self, image: int, page: tifffile.TiffPage) -> tuple[float, float] | None:
        if self._file.ome_metadata:
            tag = ElementTree.fromstring(self._file.ome_metadata).findall("{*}Image/{*}Pixels")[image]
            sizes = [
                float(tag.get(f"PhysicalSize{axis}", 0)) * _MICRONS.get(tag.get(f"PhysicalSize{axis}Unit", "µm"), 0)
                for axis in "XY"
            ]
        else:
            unit = _MICRONS.get(tifffile.RESUNIT(page.resolutionunit).name, 0) if "XResolution" in page.tags else 0
            sizes = [unit / density if density else 0 for density in page.resolution]
        return (sizes[0], sizes[1]) if all(sizes) else None

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        return self._images[level.index].read(x, y, width, height)

    def close(self) -> None:
        self._file.close()


def open_tiff(path: Path) -> tifffile.TiffFile:
    """Never follows OME-XML to other files, which the slide's hash would not cover."""
    return tifffile.TiffFile(path, _multifile=False)


def on_white(rgba: Pixels, *, premultiplied: bool = False) -> Pixels:
    """What is transparent was never scanned, and is glass rather than black."""
    colour, alpha = rgba[..., :3], rgba[..., 3:4]
    if alpha.min() == 255:
        return np.ascontiguousarray(colour)
    covered = colour if premultiplied else (colour.astype(np.uint16) * alpha + 127) // 255
    return np.minimum(covered.astype(np.uint16) + (WHITE - alpha), WHITE).astype(np.uint8)


def is_plain_jpeg(page: tifffile.TiffPage) -> bool:
    return (
        page.compression == tifffile.COMPRESSION.JPEG
        and page.photometric in (_RGB, _YCBCR)
        and page.planarconfig == tifffile.PLANARCONFIG.CONTIG
        and (page.samplesperpixel, page.bitspersample) == (3, 8)
    )


def _require_whole(file: tifffile.TiffFile) -> None:
    """A scanner's file gets here only if OpenSlide disowned it, and would lose its resolution on the way."""
    first = file.pages.first
    end = max(map(sum, zip(first.dataoffsets, first.databytecounts, strict=True)))
    if end > file.filehandle.size or first.is_svs or first.is_ndpi or first.is_scn or first.is_bif or first.is_philips:
        raise Refusal(Reason.UNREADABLE, "The file is damaged or cut short. Copy it again, or scan the slide again.")


def _require_brightfield(series: tifffile.TiffPageSeries) -> None:
    page = series.keyframe
    if page.photometric not in (_RGB, _YCBCR):
        raise Refusal(Reason.NOT_HE, "The image is not RGB but grey, or in separate channels as fluorescence is.")
    if page.dtype != np.uint8 or (page.photometric == _YCBCR and page.compression != tifffile.COMPRESSION.JPEG):
        raise Refusal(Reason.UNREADABLE, "The image is not stored as 8-bit RGB. Export it as that.")
    if series.size != page.size:
        raise Refusal(Reason.UNREADABLE, "The image has several focal planes or times. Export one of them.")


def _jpeg_header(page: tifffile.TiffPage) -> bytes:
    """The start of a JPEG stream with the shared tables, and an Adobe marker to say what TIFF says of the colours."""
    # Some writers declare RGB and store subsampled YCbCr; a JFIF marker in the tiles gives them away.
    ycbcr = page.photometric == _YCBCR or page.is_jfif
    adobe = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00" + bytes([ycbcr])
    return b"\xff\xd8" + adobe + (_without_header(page.jpegtables)[:-2] if page.jpegtables else b"")


def _without_header(jpeg: bytes) -> bytes:
    """A stream from after its start and application markers."""
    start = 2
    while jpeg[start] == 0xFF and 0xE0 <= jpeg[start + 1] <= 0xEF:
        start += 2 + int.from_bytes(jpeg[start + 2 : start + 4])
    return jpeg[start:]

"""Reads a TIFF file's tiles directly: OME-TIFF, which OpenSlide lacks, and the usual codecs, which it reads slowly."""

import functools
import logging
import os
from pathlib import Path
from typing import cast
from xml.etree import ElementTree

import numpy as np
import simplejpeg  # type: ignore[import-untyped]
import tifffile

from device.slide.pyramid import WHITE, Level, UndecodableError, unreadable
from device.types import Pixels, Reason, Refusal

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # the result says what is wrong with a file

MAX_SEGMENT_PIXELS = 2**27
MAX_SEGMENT_WIDTH = 2**15
_RECENT_PIXELS = 2**23
_MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "INCH": 25_400.0}
_MICRONS["CENTIMETER"] = _MICRONS["cm"]
_RGB, _YCBCR = tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR
_EXACT = {tifffile.COMPRESSION[name] for name in ("NONE", "LZW", "ADOBE_DEFLATE", "APERIO_JP2000_RGB")}
"""Not Aperio's other JPEG 2000, whose YCbCr OpenSlide rounds in a way of its own."""


class TiffImage:
    """One level, stored as tiles or strips."""

    def __init__(self, page: tifffile.TiffPage, descriptor: int) -> None:
        self._page, self._descriptor = page, descriptor
        self._height, self._width = (page.tilelength, page.tilewidth) if page.is_tiled else self._strip(page)
        self._rows, self._columns = -(-page.imagelength // self._height), -(-page.imagewidth // self._width)
        self._planes = page.samplesperpixel if page.planarconfig == tifffile.PLANARCONFIG.SEPARATE else 1
        self._decode = page.decode
        self._jpeg_header = _jpeg_header(page) if _is_plain_jpeg(page) else None
        if self._height * self._width > MAX_SEGMENT_PIXELS or self._width > MAX_SEGMENT_WIDTH:
            raise Refusal(Reason.TOO_LARGE, "The image is stored in blocks too large to read. Save it with tiles.")
        # Neighbouring reads share the segments on their border, and JPEG 2000 is slow to decode twice.
        self._recent = functools.lru_cache(_RECENT_PIXELS // (self._height * self._width))(self._decoded)

    def close(self) -> None:
        self._recent.cache_clear()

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
        rows = range(y // self._height, (bottom - 1) // self._height + 1)
        columns = range(x // self._width, (right - 1) // self._width + 1)
        area = np.empty((len(rows), self._height, len(columns), self._width, 3), np.uint8)
        for row, band in zip(rows, area, strict=True):
            try:
                band[:] = self._row(row, columns).swapaxes(0, 1)
            except OSError as error:  # the disk's fault, and no fact about these tiles
                raise unreadable(error) from error
            except Exception as error:  # each codec fails on damage in its own way
                raise UndecodableError(str(error)) from error
        top, left = y % self._height, x % self._width
        return area.reshape(len(rows) * self._height, -1, 3)[top : top + height, left : left + width]

    def _row(self, row: int, columns: range) -> Pixels:
        """Neighbouring segments, with few calls: threads spend longer on regaining Python's lock than on copying."""
        segments = np.empty((len(columns), self._height, self._width, 3), np.uint8)
        numbers = range(row * self._columns + columns.start, row * self._columns + columns.stop)
        for number, content, slot in zip(numbers, self._contents(numbers), segments, strict=True):
            if not content:
                slot[:] = WHITE
            elif self._jpeg_header:
                # Strictly, because libjpeg only warns about most damage, and fills in grey.
                jpeg = self._jpeg_header + _without_header(content)
                decoded = simplejpeg.decode_jpeg(jpeg, buffer=slot, strict=True)
                if decoded.shape != slot.shape:
                    self._place(decoded.copy(), number, slot)
            else:
                self._place(self._recent(number, content), number, slot)
        return segments

    def _place(self, segment: Pixels, number: int, slot: Pixels) -> None:
        """A segment may stop short at the image's edge, and nowhere else."""
        row, column = divmod(number, self._columns)
        inside = slot[: self._page.imagelength - row * self._height, : self._page.imagewidth - column * self._width]
        if segment.shape[0] < inside.shape[0] or segment.shape[1] < inside.shape[1]:
            raise ValueError("a tile is smaller than the file declares")
        inside[:] = segment[: inside.shape[0], : inside.shape[1]]

    def _decoded(self, number: int, content: bytes) -> Pixels:
        each = self._rows * self._columns
        numbers = range(number, self._planes * each, each)
        planes = zip([content, *self._contents(numbers[1:])], numbers, strict=True)
        samples = np.concatenate([self._decode(*plane, jpegtables=self._page.jpegtables)[0] for plane in planes], -1)[0]
        premultiplied = tifffile.EXTRASAMPLE.ASSOCALPHA in self._page.extrasamples
        opaque = not premultiplied and tifffile.EXTRASAMPLE.UNASSALPHA not in self._page.extrasamples
        return cast(Pixels, samples[..., :3]) if opaque else on_white(samples, premultiplied=premultiplied)

    def _contents(self, numbers: range) -> list[bytes]:
        """The stored bytes, in one read if they lie together."""
        offsets, sizes, most = self._page.dataoffsets, self._page.databytecounts, 8 * self._height * self._width + 2**16
        spans = [(offsets[number], offsets[number] + min(sizes[number], most)) for number in numbers]
        start, stop = min(spans, default=(0, 0))[0], max((end for _, end in spans), default=0)
        if stop - start <= 2 * sum(end - begin for begin, end in spans):
            stored = os.pread(self._descriptor, stop - start, start)
            contents = [stored[begin - start : end - start] for begin, end in spans]
        else:
            contents = [os.pread(self._descriptor, end - begin, begin) for begin, end in spans]
        if any(len(content) < end - begin for content, (begin, end) in zip(contents, spans, strict=True)):
            raise ValueError("the file ends too soon")
        return contents


class TiffPyramid:
    in_memory = False

    def __init__(self, path: Path) -> None:
        self._file = open_tiff(path)
        self._images: list[TiffImage] = []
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
        for image in self._images:
            image.close()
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
    return np.asarray(np.minimum(covered.astype(np.uint16) + (WHITE - alpha), WHITE), dtype=np.uint8)


def decodes_as_openslide(page: tifffile.TiffPage) -> bool:
    """Whether this reader gives the very pixels that OpenSlide would."""
    return _is_plain_jpeg(page) or (_is_plain(page) and page.photometric == _RGB and page.compression in _EXACT)


def _is_plain(page: tifffile.TiffPage) -> bool:
    return (page.planarconfig, page.samplesperpixel, page.bitspersample) == (tifffile.PLANARCONFIG.CONTIG, 3, 8)


def _is_plain_jpeg(page: tifffile.TiffPage) -> bool:
    return _is_plain(page) and page.compression == tifffile.COMPRESSION.JPEG and page.photometric in (_RGB, _YCBCR)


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

"""Decodes one level of a TIFF file directly, which is faster than OpenSlide and never interpolates."""

import functools
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from device.slide.jpeg import decode_jpeg
from device.slide.pyramid import WHITE, on_white, resize
from device.slide.segments import RECENT_PIXELS, SegmentedImage
from device.types import Pixels

APERIO_YCBCR = tifffile.COMPRESSION.APERIO_JP2000_YCBC
_JPEG, _RGB, _YCBCR = tifffile.COMPRESSION.JPEG, tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR


class TiffImage(SegmentedImage):
    """Tiles or strips: of one page in colour, or of three grey pages for red, green and blue."""

    def __init__(self, pages: Sequence[tifffile.TiffPage], descriptor: int) -> None:
        self._page = page = pages[0]
        strip = page.imagewidth, min(page.rowsperstrip, page.imagelength)
        super().__init__(
            (page.imagewidth, page.imagelength), (page.tilewidth, page.tilelength) if page.is_tiled else strip
        )
        self._descriptor, count = descriptor, self.rows * self.columns
        separate = page.samplesperpixel if page.planarconfig == tifffile.PLANARCONFIG.SEPARATE else 1
        self._planes = [(each, each.decode, plane * count) for each in pages for plane in range(separate)]
        self._plain_jpeg = page.compression == _JPEG and page.samplesperpixel == 3 and separate == 1
        recent = RECENT_PIXELS // (self.segment[0] * self.segment[1])
        self._recent = functools.lru_cache(recent)(self._decoded)

    def close(self) -> None:
        self._recent.cache_clear()

    def empty(self) -> NDArray[np.bool_]:
        """Which segments the file holds nothing for, as rows x columns."""
        return np.asarray(np.resize(self._page.databytecounts, (self.rows, self.columns)) == 0)

    def fill(self, numbers: range, slots: Pixels) -> None:
        page, ycbcr = self._page, self._page.photometric == _YCBCR
        for number, content, slot in zip(numbers, self._contents(page, numbers), slots, strict=True):
            if not content:
                slot[:] = WHITE
            elif self._plain_jpeg:
                self.place(decode_jpeg(content, slot, declared_ycbcr=ycbcr, tables=page.jpegtables), number, slot)
            else:
                self.place(self._recent(number, content), number, slot)

    def _decoded(self, number: int, content: bytes) -> Pixels:
        others = [self._contents(page, [first + number])[0] for page, _, first in self._planes[1:]]
        planes = [
            cast(Pixels, decode(stored, first + number, jpegtables=page.jpegtables)[0])
            for stored, (page, decode, first) in zip([content, *others], self._planes, strict=True)
        ]
        samples, extra = np.concatenate(planes, axis=-1)[0], self._page.extrasamples
        if self._page.compression == APERIO_YCBCR and not _is_subsampled(content):
            return cast(Pixels, cv2.cvtColor(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB))
        premultiplied = tifffile.EXTRASAMPLE.ASSOCALPHA in extra
        opaque = not premultiplied and tifffile.EXTRASAMPLE.UNASSALPHA not in extra
        return cast(Pixels, samples[..., :3]) if opaque else on_white(samples, premultiplied=premultiplied)

    def _contents(self, page: tifffile.TiffPage, numbers: Sequence[int]) -> list[bytes]:
        return self.stored(self._descriptor, ((page.dataoffsets[n], page.databytecounts[n]) for n in numbers))


class RebuiltImage(SegmentedImage):
    """An Aperio level, some of whose tiles are made anew from the level below."""

    def __init__(self, stored: TiffImage, finer: SegmentedImage, suspect: NDArray[np.bool_]) -> None:
        super().__init__(stored.size, stored.segment)
        self._stored, self._finer, self._suspect = stored, finer, suspect.ravel()

    def fill(self, numbers: range, slots: Pixels) -> None:
        for number, slot in zip(numbers, slots, strict=True):
            if self._suspect[number]:
                inside = self.inside(number, slot)
                corner, size = np.array(self.corner(number)), (inside.shape[1], inside.shape[0])
                start, stop = np.rint(np.array([corner, corner + size]) * self._finer.size / self.size).astype(int)
                inside[:] = resize(self._finer.read(*start.tolist(), *(stop - start).tolist()), *size)
            else:
                self._stored.fill(range(number, number + 1), slot[None])


def without_aperio_fault(levels: Sequence[TiffImage]) -> list[SegmentedImage]:
    """Aperio's encoder sometimes leaves a tile empty. The coarser tiles above it then decode, but to wrong pixels."""
    images: list[SegmentedImage] = [levels[0]]
    suspect = levels[0].empty()
    for level in levels[1:]:
        finer, places = images[-1], np.argwhere(suspect)[:, ::-1]
        suspect = level.empty()
        for within in ((0.1, 0.1), (0.1, 0.9), (0.9, 0.1), (0.9, 0.9)):  # short of the edges, which rounding moves
            points = np.minimum((places + within) * finer.segment, np.subtract(finer.size, 1))
            columns, rows = (points / finer.size * level.size // level.segment).astype(int).T
            suspect[rows, columns] = True
        images.append(RebuiltImage(level, finer, suspect) if suspect.any() else level)
    return images


def is_decodable(page: tifffile.TiffPage) -> bool:
    """Whether a page holds 8-bit colour that this reader can decode."""
    colour = page.photometric == _RGB or (page.photometric == _YCBCR and page.compression in (_JPEG, APERIO_YCBCR))
    return colour and page.samplesperpixel >= 3 and page.bitspersample == 8 and has_codec(page)


def has_codec(page: tifffile.TiffPage) -> bool:
    return page.compression in tifffile.TIFF.DECOMPRESSORS


def _is_subsampled(jpeg2000: bytes) -> bool:
    """The decoder converts YCbCr only then. The first marker gives each component's depth and steps."""
    size = jpeg2000.index(b"\xff\x4f\xff\x51")
    return jpeg2000[size + 46 : size + 48] != b"\x01\x01"

"""The formats that OpenSlide knows. It describes the slide, and decodes only the levels that we cannot."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import openslide
import tifffile

from device.slide.files import slide_files
from device.slide.pyramid import Level, UndecodableError, on_white, unreadable
from device.slide.segments import SegmentedImage, Size
from device.slide.tiff import open_tiff
from device.slide.tiff_images import APERIO_YCBCR, TiffImage, is_decodable, without_aperio_fault
from device.types import Pixels

_Read = Callable[[int, int, int, int], Pixels]


class OpenSlidePyramid:
    in_memory = False

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        slide = openslide.OpenSlide(path)
        self._idle, facts = [slide], slide.properties
        sizes = zip(slide.level_dimensions, slide.level_downsamples, strict=True)
        self.levels = [Level(index, *size, downsample) for index, (size, downsample) in enumerate(sizes)]
        across, down = (facts.get(f"openslide.mpp-{axis}") for axis in "xy")
        self.mpp = (float(across), float(down)) if across and down else None
        self.origin = int(facts.get("openslide.bounds-x", 0)), int(facts.get("openslide.bounds-y", 0))
        self.profile = slide.color_profile.tobytes() if slide.color_profile else None
        self._readers: dict[Level, _Read] = {}
        self._dicom_files: dict[Size, Path] = {}
        # These formats are plain grids of tiles; the others overlap, shift or scatter theirs.
        with ExitStack() as opening:
            if facts["openslide.vendor"] in ("aperio", "generic-tiff"):
                self._readers = self._tiff_readers(opening, aperio=facts["openslide.vendor"] == "aperio")
            elif facts["openslide.vendor"] == "dicom":
                from device.slide.dicom import level_files

                self._dicom_files = level_files(slide_files(path))
            self._closing = opening.pop_all()

    def _tiff_readers(self, opening: ExitStack, *, aperio: bool) -> dict[Level, _Read]:
        file = opening.enter_context(open_tiff(self._path))
        tiled = [page for page in file.pages if isinstance(page, tifffile.TiffPage) and page.is_tiled]
        pages = {}
        for level in self.levels:
            alike = [page for page in tiled if (page.imagewidth, page.imagelength) == level.size]
            if len(alike) == 1 and is_decodable(alike[0]):
                pages[level] = alike[0]
        stored = [
            opening.enter_context(closing(TiffImage([page], file.filehandle.fileno()))) for page in pages.values()
        ]
        images = without_aperio_fault(stored) if aperio and stored else stored
        # OpenSlide rounds this YCbCr in a way of its own, so it is left to do so wherever it need not interpolate.
        return {
            level: image.read
            for (level, page), image in zip(pages.items(), images, strict=True)
            if page.compression != APERIO_YCBCR or not level.downsample.is_integer()
        }

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        with self._lock:
            if level not in self._readers:
                self._readers[level] = self._dicom_reader(level) or self._openslide_reader(level)
        return self._readers[level](x, y, width, height)

    def _dicom_reader(self, level: Level) -> _Read | None:
        """Made on first use, because finding the frames means a pass through the file."""
        if level.size not in self._dicom_files:
            return None
        from device.slide.dicom import DicomImage

        try:
            return DicomImage(self._closing.enter_context(self._dicom_files[level.size].open("rb"))).read
        except OSError as error:
            raise unreadable(error) from error
        except Exception:  # an unusual layout, or damage, which OpenSlide will judge
            return None

    def _openslide_reader(self, level: Level) -> _Read:
        read = partial(self._read_region, level)
        return read if level.downsample.is_integer() else _InterpolatedImage(level.size, read).read

    def _read_region(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        corner = round(x * level.downsample), round(y * level.downsample)
        with self._handle() as slide:
            return on_white(np.asarray(slide.read_region(corner, level.index, (width, height))))

    @contextmanager
    def _handle(self) -> Iterator[openslide.OpenSlide]:
        """A handle that no other thread has, because one bad tile spoils a handle for good."""
        try:
            slide = self._idle.pop()
        except IndexError:
            try:
                slide = openslide.OpenSlide(self._path)
            except openslide.OpenSlideError as error:
                raise unreadable(error) from error
        try:
            yield slide
        except openslide.OpenSlideError as error:
            slide.close()
            raise UndecodableError(str(error)) from error
        self._idle.append(slide)

    def close(self) -> None:
        self._closing.close()
        self._readers.clear()
        while self._idle:
            self._idle.pop().close()


class _InterpolatedImage(SegmentedImage):
    """OpenSlide blurs a read by how far its corner is from a stored pixel, so it is always given the same corners."""

    def __init__(self, size: Size, read: _Read) -> None:
        super().__init__(size, (256, 256))
        self._read = read

    def fill(self, numbers: range, slots: Pixels) -> None:
        for number, slot in zip(numbers, slots, strict=True):
            slot[:] = self._read(*self.corner(number), *self.segment)

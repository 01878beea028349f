"""Opens a file with the reader that suits it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import openslide
import tifffile
from PIL import Image, UnidentifiedImageError

from device.slide.pyramid import WHITE, Level, Pyramid, UndecodableError, unreadable
from device.slide.tiff import TiffImage, TiffPyramid, decodes_as_openslide, on_white, open_tiff
from device.types import Pixels, Reason, Refusal


class OpenSlidePyramid:
    in_memory = False

    def __init__(self, path: Path) -> None:
        self._path, self._closing = path, ExitStack()
        slide = openslide.OpenSlide(path)
        self._idle = [slide]
        sizes = zip(slide.level_dimensions, slide.level_downsamples, strict=True)
        self.levels = [Level(index, *size, downsample) for index, (size, downsample) in enumerate(sizes)]
        across, down = (slide.properties.get(f"openslide.mpp-{axis}") for axis in "xy")
        self.mpp = (float(across), float(down)) if across and down else None
        self.profile = slide.color_profile.tobytes() if slide.color_profile else None
        # These two formats are plain grids of tiles; the others overlap, shift or scatter theirs.
        self._direct = (
            self._direct_levels() if slide.properties["openslide.vendor"] in ("aperio", "generic-tiff") else {}
        )

    def _direct_levels(self) -> dict[tuple[int, int], TiffImage]:
        file = self._closing.enter_context(open_tiff(self._path))
        pages = [page for page in file.pages if isinstance(page, tifffile.TiffPage) and page.is_tiled]
        sizes = [(page.imagewidth, page.imagelength) for page in pages]
        return {
            size: TiffImage(page, file.filehandle.fileno())
            for size, page in zip(sizes, pages, strict=True)
            if sizes.count(size) == 1 and decodes_as_openslide(page) and all(page.databytecounts)
        }

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        if image := self._direct.get((level.width, level.height)):
            return image.read(x, y, width, height)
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
        for image in self._direct.values():
            image.close()
        self._closing.close()
        while self._idle:
            self._idle.pop().close()


class PicturePyramid:
    """An ordinary PNG or JPEG. Its dots per inch describe a print, and are ignored."""

    in_memory = True

    def __init__(self, path: Path) -> None:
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
            is_tiff = file.read(2) in (b"II", b"MM")
        vendor = openslide.OpenSlide.detect_format(path)
        if is_tiff and (vendor is None or (vendor == "generic-tiff" and _is_ome(path))):
            return TiffPyramid(path)
        return OpenSlidePyramid(path) if vendor else PicturePyramid(path)
    except Refusal:
        raise
    except Image.DecompressionBombError:
        raise Refusal(Reason.TOO_LARGE, "The picture is too large to read whole. Save it as a tiled TIFF.") from None
    except UnidentifiedImageError:
        raise Refusal(Reason.UNREADABLE, "The file is not a slide in any supported format.") from None
    except Exception as error:  # parsers fail on a damaged file in ways that cannot be listed
        raise unreadable(error) from error


def _is_ome(path: Path) -> bool:
    with open_tiff(path) as file:
        return bool(file.is_ome)

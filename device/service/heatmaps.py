"""Heatmaps are painted on request, from what is kept of a slide. Most jobs are never asked for one."""

from io import BytesIO

import numpy as np
from PIL import Image

from device.files import staged
from device.heatmap import Backdrop, paint
from device.service.job_files import JobFiles
from device.types import SlideResult


def keep(files: JobFiles, backdrop: Backdrop, result: SlideResult) -> None:
    result.save(files.tile_scores)
    with staged(files.backdrop) as partial:
        Image.fromarray(backdrop.grey).save(partial, quality=85, comment=repr(backdrop.scale))


def png(files: JobFiles, biomarker: str) -> bytes:
    """Raises FileNotFoundError if nothing was kept."""
    with Image.open(files.backdrop, formats=["JPEG"]) as picture:
        backdrop = Backdrop(np.asarray(picture), float(picture.info["comment"]))
    content = BytesIO()
    paint(backdrop, SlideResult.read(files.tile_scores), biomarker).save(content, "PNG", compress_level=1)
    return content.getvalue()

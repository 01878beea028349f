"""Patches side by side, for a report."""

from collections.abc import Sequence

from PIL import Image

from device.types import Pixels

SIDE, GAP = 128, 4


def montage(patches: Sequence[Pixels], columns: int) -> Image.Image:
    """Always as wide as a full row, so that a report shows every patch at one size."""
    step, rows = SIDE + GAP, -(-len(patches) // columns)
    sheet = Image.new("RGB", (columns * step - GAP, rows * step - GAP), "white")
    for index, patch in enumerate(patches):
        sheet.paste(Image.fromarray(patch).resize((SIDE, SIDE)), (index % columns * step, index // columns * step))
    return sheet

"""A matplotlib figure as SVG that is quick to draw into a PDF."""

import io
import re
from contextlib import nullcontext
from typing import Any

import matplotlib
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure

from validation.drawing import FONTS, POINTS_PER_INCH, is_right_to_left

_TAG = re.compile(r"<(?:path|text|use|g) [^>]*>")


class _Ungrouped(RendererSVG):
    """The groups around each tick and label are half of a figure's elements, and each costs time in the PDF."""

    def draw_text(self, gc: Any, x: float, y: float, s: str, *more: Any, **options: Any) -> None:
        with matplotlib.rc_context({"svg.fonttype": "path"}) if is_right_to_left(s) else nullcontext():
            super().draw_text(gc, x, y, s, *more, **options)  # type: ignore[no-untyped-call]

    def open_group(self, s: str, gid: str | None = None) -> None: ...

    def close_group(self, s: str) -> None: ...


def drawn_once(figure: Figure) -> bytes:
    """`savefig` would draw it twice."""
    out, no_metadata = io.StringIO(), dict.fromkeys(["Date", "Creator", "Format", "Type"])
    FigureCanvasSVG(figure)
    figure.set_dpi(POINTS_PER_INCH)
    width, height = figure.get_size_inches() * POINTS_PER_INCH
    renderer: Any = _Ungrouped(width, height, out, metadata=no_metadata)  # type: ignore[no-untyped-call]
    figure.draw(renderer)
    renderer.finalize()
    return _TAG.sub(_lighter, out.getvalue()).encode()


def _lighter(tag: re.Match[str]) -> str:
    """The same element, quicker to read into the PDF: with fewer digits, and with attributes in place of CSS."""
    text = re.sub(r' transform="rotate\(-0 [^"]*"', "", tag[0])
    text = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d\d)\d+|\n", r"\1", path[0]), text)
    text = re.sub(r' style="([^"]*)"', lambda style: re.sub(r" ?([\w-]+): ([^;]*);?", r' \1="\2"', style[1]), text)
    return text.replace("'DejaVu Sans'", FONTS)

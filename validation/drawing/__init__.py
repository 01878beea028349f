"""Vector figures in one style. Kinds and endpoints draw theirs with these pieces, each in its `figures` module.

Every colour comes with a marker, dash or hatch of its own, so that none is lost in greyscale or colour blindness.
"""

from __future__ import annotations

import textwrap
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib
from matplotlib.ticker import PercentFormatter

from validation.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 7.0
"""Inches between the margins."""
POINTS_PER_INCH = 72
FONTS = "'Noto Sans', 'DejaVu Sans', sans-serif"
BLUE, ORANGE, GREEN, PURPLE, INK, GREY, PALE = (
    "#0060a0",
    "#e69f00",
    "#009e73",
    "#b8508a",
    "#1c2530",
    "#6b7480",
    "#e3e6ea",
)


class Style(NamedTuple):
    colour: str
    marker: str
    dashes: Any


_STYLES = [
    Style(BLUE, "o", "-"),
    Style(ORANGE, "s", "--"),
    Style(GREEN, "^", ":"),
    Style(PURPLE, "D", "-."),
    Style(INK, "v", (0, (6, 2))),
]
_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "greyzone",
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 7.5,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "figure.frameon": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], GREY),
}


@contextmanager
def house_style() -> Iterator[None]:
    """The report's style, whatever the user's own settings are. Templates are rendered inside this."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)
        warnings.filterwarnings("ignore", "Glyph")  # text stays text, and the page's fonts draw it
        yield


def style(number: int) -> Style:
    return _STYLES[number % len(_STYLES)]


def panels(count: int, height: float, columns: int = 3, **shared: Any) -> tuple[Figure, list[Axes]]:
    """A figure with this many panels, in rows of `height` inches. A single panel is not stretched to the page."""
    across, down = min(count, columns), -(-count // columns)
    width = WIDTH if across > 1 or columns == 1 else WIDTH * 0.62
    from matplotlib.figure import Figure  # takes a quarter of a second, and plain figures do without it

    figure = Figure(figsize=(width, height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def legend_below(figure: Figure) -> None:
    """One legend for all panels, with each label once."""
    entries = {text: handle for ax in figure.axes for handle, text in zip(*ax.get_legend_handles_labels(), strict=True)}
    if entries:
        columns = min(len(entries), 4 if figure.get_figwidth() == WIDTH else 2)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def as_percent(*axis: Any) -> None:
    for one in axis:
        one.set_major_formatter(PercentFormatter(1, decimals=0))


def label(text: str, width: int = 26) -> str:
    """Users' text, short enough for a tick or a legend. Tables give it in full."""
    lines = textwrap.wrap(printable(text), width, max_lines=2, placeholder="…")
    return "\n".join(lines).replace("_", "\u200b_", text.startswith("_"))  # legends drop labels that start with _


def is_right_to_left(text: str) -> bool:
    """WeasyPrint sets a figure's text letter by letter from the left, so Arabic and Hebrew go in as outlines."""
    return any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)


def to_svg(figure: Figure) -> bytes:
    from validation.drawing.svg import drawn_once

    return drawn_once(figure)

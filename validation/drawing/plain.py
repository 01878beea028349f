"""Figures without matplotlib's axes, for those that a report has dozens of.

Laying out axes, and then drawing each of their marks into the PDF, takes ten times as long. Here every series is one
path, at places that the caller gives in points from the top left.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from validation.drawing import POINTS_PER_INCH, WIDTH, Style

Point = tuple[float, float]
_CORNERS = {"o": (8, 0.0), "s": (4, 0.5), "^": (3, 0.0), "D": (4, 0.0), "v": (3, 0.5)}
"""Each marker as a polygon: its corners, and by how many of its sides it is turned."""


class PlainFigure:
    width = WIDTH * POINTS_PER_INCH

    def __init__(self, height: float) -> None:
        self.figure, self.height = Figure(figsize=(WIDTH, height / POINTS_PER_INCH)), height
        self._place = Affine2D().scale(1 / self.width, -1 / height).translate(0, 1) + self.figure.transFigure

    def text(self, x: float, y: float, text: str, align: str = "left", **font: Any) -> None:
        self.figure.text(x, y, text, ha=align, va="center", transform=self._place, **font)

    def lines(self, ends: Sequence[tuple[Point, Point]], colour: str, width: float = 0.6) -> None:
        self._add([Path(pair) for pair in ends], fill=False, edgecolor=colour, linewidth=width)

    def shapes(self, outlines: Sequence[ArrayLike], colour: str, edge: str = "none") -> None:
        closed = [Path(np.vstack([corners, corners[:1]]), closed=True) for corners in map(np.asarray, outlines)]
        self._add(closed, facecolor=colour, edgecolor=edge, linewidth=0.6)

    def marks(self, points: Sequence[Point], look: Style, hollow: bool = False) -> None:
        corners, turn = _CORNERS[look.marker]
        angles = (np.arange(corners) + turn) * 2 * np.pi / corners
        outline = np.column_stack([np.sin(angles), -np.cos(angles)]) * (1.7 if corners > 4 else 2.1)
        self.shapes([outline + point for point in points], "white" if hollow else look.colour, look.colour)

    def legend(self, entries: Sequence[tuple[str, Style]]) -> None:
        """Along the bottom."""
        for place, (text, look) in enumerate(entries):
            x = self.width * (0.2 + 0.8 * place / max(len(entries), 3))
            self.marks([(x, self.height - 10)], look)
            self.text(x + 6, self.height - 10, text)

    def _add(self, paths: Sequence[Path], **look: Any) -> None:
        if paths:
            self.figure.add_artist(PathPatch(Path.make_compound_path(*paths), transform=self._place, **look))

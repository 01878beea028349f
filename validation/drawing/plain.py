"""Figures without matplotlib's axes, for those that a report has for every few biomarkers.

Building axes, and then drawing each of their marks into the PDF, takes several times as long. Here every series is one
SVG path, at places that the caller gives in points from the top left.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike

from validation.drawing import FONTS, GREY, INK, POINTS_PER_INCH, WIDTH, Style, is_right_to_left, label

Point = tuple[float, float]
_CORNERS = {"o": (8, 0.0), "s": (4, 0.5), "^": (3, 0.0), "D": (4, 0.0), "v": (3, 0.5)}
"""Each marker as a polygon: its corners, and by how many of its sides it is turned."""
_ANCHORS = {"start": 0.0, "middle": 0.5, "end": 1.0}
_SIZE = 7.5


class PlainFigure:
    width = WIDTH * POINTS_PER_INCH

    def __init__(self, height: float) -> None:
        self.height = height
        size = {"width": f"{self.width:g}pt", "height": f"{height:g}pt", "viewBox": f"0 0 {self.width:g} {height:g}"}
        style = {"font-family": FONTS, "font-size": str(_SIZE), "fill": INK, "stroke-linejoin": "round"}
        self._root = Element("svg", size | style, xmlns="http://www.w3.org/2000/svg")

    def svg(self) -> bytes:
        return tostring(self._root, encoding="unicode").encode()

    def text(self, x: float, y: float, text: str, anchor: str = "start", *, bold: bool = False) -> None:
        """Its lines are centred on `y`."""
        lines = text.split("\n")
        for number, line in enumerate(lines):
            base = y + _SIZE * (0.35 + 1.15 * (number - (len(lines) - 1) / 2))
            if is_right_to_left(line):
                from matplotlib.textpath import TextPath

                glyphs = TextPath((0, 0), line, _SIZE * 10)
                left = x - _ANCHORS[anchor] * glyphs.get_extents().width / 10
                self.shapes(
                    [np.multiply(each, [0.1, -0.1]) + np.array([left, base]) for each in glyphs.to_polygons()], INK
                )
            else:
                look = {"text-anchor": anchor} | ({"font-weight": "bold"} if bold else {})
                SubElement(self._root, "text", look, x=f"{x:.1f}", y=f"{base:.1f}").text = line

    def upright_text(self, x: float, y: float, text: str) -> None:
        turned = {"text-anchor": "middle", "transform": f"translate({x:.1f} {y:.1f}) rotate(-90)"}
        SubElement(self._root, "text", turned).text = text

    def lines(self, lines: Iterable[ArrayLike], colour: str, width: float = 0.6) -> None:
        self._path(lines, "", {"fill": "none", "stroke": colour, "stroke-width": str(width)})

    def shapes(self, outlines: Iterable[ArrayLike], colour: str, edge: str = "none") -> None:
        self._path(outlines, "Z", {"fill": colour, "stroke": edge, "stroke-width": "0.6"})

    def marks(self, points: Iterable[ArrayLike], look: Style, fill: str | None = None, size: float = 1) -> None:
        corners, turn = _CORNERS[look.marker]
        angles = (np.arange(corners) + turn) * 2 * np.pi / corners
        outline = np.column_stack([np.sin(angles), -np.cos(angles)]) * (1.7 if corners > 4 else 2.1) * size
        self.shapes([np.add(outline, point) for point in points], fill or look.colour, look.colour)

    def legend(self, entries: Mapping[str, Style], hollow: str | None = None) -> None:
        """Along the bottom."""
        for place, (text, look) in enumerate(entries.items()):
            x = self.width * (0.1 + 0.9 * place / max(len(entries), 3))
            self.marks([(x, self.height - 10)], look, "none" if text == hollow else None, 1.4)
            self.text(x + 7, self.height - 10, text)

    def _path(self, runs: Iterable[ArrayLike], end: str, look: dict[str, str]) -> None:
        if steps := ["M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in np.asarray(run).tolist()) + end for run in runs]:
            SubElement(self._root, "path", look, d="".join(steps))


@dataclass(frozen=True)
class PlainAxes:
    left: float
    bottom: float
    width: float
    height: float

    def at(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Points on the page, for places that run from 0 to 1 along each axis."""
        return np.column_stack([self.left + np.multiply(x, self.width), self.bottom - np.multiply(y, self.height)])


class PlainPanels(PlainFigure):
    """A panel for each title, three to a row."""

    def __init__(self, titles: Sequence[str], x_label: str, y_label: str, *, legend: bool = False) -> None:
        row, column = 160, (self.width - 14) / 3
        super().__init__(row * -(-len(titles) // 3) + 20 * legend)
        self.axes = [
            PlainAxes(46 + column * (place % 3), row * (place // 3 + 1) - 30, column - 44, row - 56)
            for place in range(len(titles))
        ]
        for place, (axes, title) in enumerate(zip(self.axes, titles, strict=True)):
            self.text(axes.left, axes.bottom - axes.height - 14, label(title), bold=True)
            if place % 3 == 1 or (place % 3 == 0 and place == len(titles) - 1):
                self.text(axes.left + axes.width / 2, axes.bottom + 22, x_label, "middle")
            if place % 3 == 0:
                self.upright_text(8, axes.bottom - axes.height / 2, y_label)

    def frame(self, axes: PlainAxes, x_ticks: Mapping[float, str], y_ticks: Mapping[float, str]) -> None:
        left, bottom = axes.left - 3, axes.bottom + 3
        strokes = [[(left, axes.bottom - axes.height), (left, bottom), (axes.left + axes.width, bottom)]]
        for place, text in x_ticks.items():
            x = axes.left + place * axes.width
            strokes.append([(x, bottom), (x, bottom + 3)])
            self.text(x, bottom + 9, text, "middle")
        for place, text in y_ticks.items():
            y = axes.bottom - place * axes.height
            strokes.append([(left, y), (left - 3, y)])
            self.text(left - 5, y, text, "end")
        self.lines(strokes, GREY)

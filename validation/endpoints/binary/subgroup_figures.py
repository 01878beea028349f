"""The three figures of each subgroup factor. `groups` are those to draw."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.mlab import GaussianKDE

from validation.drawing import BLUE, GREY, ORANGE, PALE, Style, label, style
from validation.drawing.groups import FEWEST_CASES, FEWEST_FOR_A_VIOLIN
from validation.drawing.plain import PlainFigure, Point
from validation.endpoints.binary.results import BinaryResults, Group
from validation.stats.estimate import Floats

Biomarkers = Mapping[str, BinaryResults]
_TOP, _BOTTOM, _GAP = 20, 34, 16


class _Grid(PlainFigure):
    """Named rows, across panels that each run from 0 to `reach`."""

    def __init__(self, rows: Sequence[str], titles: Sequence[str], row_height: float, reach: float = 1) -> None:
        names = [label(row) for row in rows]
        self.row_height = max(row_height, 19 if any("\n" in name for name in names) else 11)
        self.reach, bottom = reach, _TOP + self.row_height * len(rows)
        super().__init__(bottom + _BOTTOM)
        self._left = 10 + 5 * max(len(line) for name in names for line in name.split("\n"))
        self._panel = (self.width - self._left) / max(len(titles), 2)
        for row, name in enumerate(names):
            self.text(self._left - 7, self.y(row), name, "end")
        ticks = [(self.x(panel, tick), tick) for panel in range(len(titles)) for tick in (0, reach / 2, reach)]
        rules = [((self._left, y), (ticks[-1][0], y)) for y in map(self.y, np.arange(len(rows)) + 0.5)]
        self.lines([*rules, *(((x, _TOP), (x, bottom)) for x, _ in ticks)], PALE)
        for x, tick in ticks:
            if tick != reach / 2:
                self.text(x, bottom + 7, f"{tick * 100:.0f}", "middle")
        for panel, title in enumerate(titles):
            self.text(self.x(panel, 0), _TOP - 10, label(title, 22), bold=True)

    def x(self, panel: int, value: float) -> float:
        return self._left + self._panel * panel + (self._panel - _GAP) * value / self.reach

    def y(self, row: float) -> float:
        return _TOP + self.row_height * (row + 0.5)

    def dots(self, points: Sequence[tuple[Point, Group]], look: Style) -> None:
        for hollow in (True, False):
            self.marks(
                [point for point, group in points if group.too_small == hollow], look, "white" if hollow else None
            )


def spread(biomarkers: Biomarkers, factor: str, titles: Mapping[str, str]) -> PlainFigure | None:
    """Each metric across the groups. None where no metric has enough groups for a violin."""
    grid, outlines, points, enough = _Grid(list(titles.values()), list(biomarkers), 17), [], [], False
    for panel, results in enumerate(biomarkers.values()):
        for row, metric in enumerate(titles):
            groups = [
                group
                for group in results.subgroups[factor]
                if group.counts.total >= FEWEST_CASES and group.metrics[metric].value is not None
            ]
            places = np.array([grid.x(panel, group.metrics[metric].value or 0) for group in groups])
            enough |= len(groups) >= FEWEST_FOR_A_VIOLIN
            if len(groups) >= FEWEST_FOR_A_VIOLIN and np.ptp(places) > 0:
                outlines.append(_violin(places, grid.y(row), 7.5))
            heights = grid.y(row) + np.linspace(-4, 4, len(groups) + 2)[1:-1]
            points += [((x, y), group) for x, y, group in zip(places, heights, groups, strict=True)]
    grid.shapes(outlines, "#cfd4db")
    grid.dots(points, style(0))
    return grid if enough else None


def by_group(biomarkers: Biomarkers, factor: str, groups: Sequence[str], titles: Mapping[str, str]) -> PlainFigure:
    grid = _Grid(groups, list(titles.values()), 5.2 * len(biomarkers) + 2)
    for number, results in enumerate(biomarkers.values()):
        bars, points = [], []
        for row, group in _rows(results, factor, groups):
            y = grid.y(row + (number + 0.5) / len(biomarkers) * 0.8 - 0.4)
            for panel, found in enumerate(group.metrics[metric] for metric in titles):
                if found.value is not None:
                    bars.append(((grid.x(panel, found.lower or 0), y), (grid.x(panel, found.upper or 0), y)))
                    points.append(((grid.x(panel, found.value), y), group))
        grid.lines(bars, style(number).colour)
        grid.dots(points, style(number))
    grid.legend({label(name): style(number) for number, name in enumerate(biomarkers)})
    return grid


def shares(biomarkers: Biomarkers, factor: str, groups: Sequence[str], gold_standard: bool) -> PlainFigure:
    rows = [_rows(results, factor, groups) for results in biomarkers.values()]
    largest = max((share or 0 for some in rows for _, group in some for share in group.shares.values()), default=0)
    grid = _Grid(groups, list(biomarkers), 11, reach=max(math.ceil(largest * 10), 1) / 10)
    right, wrong = ("correct", "wrong") if gold_standard else ("concordant", "discordant")
    kinds = {"all": ("all definite calls", GREY), "correct": (right, BLUE), "wrong": (wrong, ORANGE)}
    for number, (kind, (_, colour)) in enumerate(kinds.items()):
        bars = []
        for panel, some in enumerate(rows):
            for row, group in some:
                y = grid.y(row) + (number - 1) * 2.8
                bars.append(((grid.x(panel, 0), y), (grid.x(panel, group.shares[kind] or 0), y)))
        grid.lines(bars, colour, 2.6)
    grid.legend({calls.capitalize(): Style(colour, "s", "-") for calls, colour in kinds.values()})
    return grid


def _rows(results: BinaryResults, factor: str, groups: Sequence[str]) -> list[tuple[int, Group]]:
    return [(groups.index(group.name), group) for group in results.subgroups[factor] if group.name in groups]


def _violin(places: Floats, middle: float, half_height: float) -> Floats:
    x = np.linspace(places.min(), places.max(), 20)
    density = GaussianKDE(places)(x)
    height = half_height * density / density.max()
    return np.column_stack([np.r_[x, x[::-1]], middle + np.r_[height, -height[::-1]]])

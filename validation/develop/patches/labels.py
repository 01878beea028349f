"""Which class a patch belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from validation.develop.annotations import Region, covered_by, without_nested

OTHER = "other"


@dataclass(frozen=True)
class Labelling:
    classes: Mapping[str, Sequence[str]]
    """The labels that make up each class."""
    coverage: float = 1.0
    exclusive: bool = True
    """A patch has at most one class, and a region drawn inside one of another class is a hole in it."""
    unmarked_is_other: bool = False

    def classes_of(self, label: str) -> list[int]:
        wanted = label.casefold()
        return [number for number, labels in enumerate(self.classes.values()) if wanted in map(str.casefold, labels)]

    def areas(self, regions: Sequence[Region], extent: float) -> list[shapely.Geometry]:
        """What each class covers, on a slide that is no wider or higher than `extent`."""
        if self.exclusive:
            listed = [region for region in regions if self.classes_of(region.label)]
            named = without_nested([Region(str(*self.classes_of(each.label)), each.shape) for each in listed])
            areas = [covered_by(named, [str(number)]) for number in range(len(self.classes))]
        else:
            areas = [covered_by(regions, labels) for labels in self.classes.values()]
        if self.unmarked_is_other:
            other = list(self.classes).index(OTHER)
            unmarked = shapely.box(0, 0, extent, extent) - shapely.union_all([region.shape for region in regions])
            areas[other] = shapely.union(areas[other], unmarked)
        shapely.prepare(areas)
        return areas

    def members(self, areas: Sequence[shapely.Geometry], xy: NDArray[np.int64], side: int) -> NDArray[np.bool_]:
        """Patches x classes, for squares with these top left corners."""
        squares = shapely.box(*xy.T, *(xy + side).T)
        covered = np.column_stack([_shares(area, squares) >= self.coverage for area in areas])
        return np.asarray(covered & (covered.sum(axis=1, keepdims=True) == 1) if self.exclusive else covered)


def _shares(area: shapely.Geometry, squares: NDArray[np.object_]) -> NDArray[np.float64]:
    """Only squares on the outline need cutting, which is the slow part."""
    shares = np.asarray(shapely.covers(area, squares), dtype=np.float64)
    on_edge = shapely.intersects(area, squares) & (shares == 0)
    shares[on_edge] = shapely.area(shapely.intersection(area, squares[on_edge])) / shapely.area(squares[on_edge])
    return shares

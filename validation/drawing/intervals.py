"""Estimates drawn with their confidence intervals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from validation.drawing import Style
from validation.stats.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_estimates(
    ax: Axes,
    places: Sequence[float],
    estimates: Sequence[Estimate],
    look: Style,
    upright: bool = False,
    label: str = "",
) -> None:
    """Each as a marker on a bar, at its place along the other axis. An undefined one leaves a gap."""
    lower, value, upper = np.array([(each.lower, each.value, each.upper) for each in estimates], dtype=float).T
    (ax.vlines if upright else ax.hlines)(places, lower, upper, color=look.colour, linewidth=1.1)
    points = (places, value) if upright else (value, places)
    ax.plot(*points, look.marker, color=look.colour, label=label)

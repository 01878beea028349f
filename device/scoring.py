"""Runs a bundle's biomarker networks over one slide's tissue."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from device.calls import settle
from device.early import EarlyCalls
from device.manifest import Biomarker
from device.slide.grid import Numbers
from device.slide.tissue import Tissue
from device.tumour import finite
from device.types import Pixels, Reason, Refusal, TileScores

if TYPE_CHECKING:
    from device.models.runtime import Runner

_CHECKED_TOGETHER = 75


class Scoring:
    def __init__(self, tissue: Tissue, biomarkers: dict[str, Biomarker]) -> None:
        self._tissue, self._biomarkers = tissue, biomarkers
        self._normaliser = tissue.normaliser(tissue.settings.stain)
        self._scores = {name: np.full(len(tissue.grid), np.nan, np.float32) for name in biomarkers}

    def every_tile(self, runner: "Runner") -> TileScores:
        """Each tile is read, checked and normalised once, and then shown to every network."""
        score = partial(self._score, runner, list(self._biomarkers))
        return self._gathered(self._usable(runner.batch, score))

    def until_settled(self, runner: "Runner", early: EarlyCalls) -> TileScores:
        """Every tile is checked first, so that a slide is refused exactly when it would be without early calls."""
        usable = self._usable(_CHECKED_TOGETHER, lambda numbers, _: numbers)
        counts = self._tissue.counts()
        order, unsettled = usable[early.order(len(usable))], list(self._biomarkers)
        done = looked = 0

        def settled(name: str) -> bool:
            scores, minimum = self._scores[name][order[:done]], self._tissue.settings.tiles.minimum
            return settle(scores, len(order), self._biomarkers[name], early, minimum) is not None

        with closing(
            self._tissue.scan(order, runner.batch, lambda *tiles: self._score(runner, unsettled, *tiles))
        ) as scan:
            for numbers in scan:
                done += len(numbers)
                if done > looked * 1.02:  # each look costs as much as all the scores so far
                    looked, unsettled = done, [name for name in unsettled if not settled(name)]
                if not unsettled:
                    break
        if self._tissue.counts() != counts:
            raise Refusal(Reason.UNREADABLE, "Some tiles were not the same when they were read again.")
        for scores in self._scores.values():
            known: NDArray[np.bool_] = np.logical_and.accumulate(~np.isnan(scores[order]))
            scores[order[~known]] = np.nan  # threads may have finished batches out of turn
        return self._gathered(usable)

    def _usable(self, batch: int, use: Callable[[Numbers, Pixels], Numbers]) -> Numbers:
        return np.sort(np.concatenate(list(self._tissue.scan(self._tissue.candidates, batch, use))))

    def _score(self, runner: "Runner", names: list[str], numbers: Numbers, pixels: Pixels) -> Numbers:
        if len(numbers) and names:
            logits = runner(pixels, self._normaliser, [list(self._biomarkers).index(name) for name in names])
            for name, values in zip(names, logits, strict=True):
                self._scores[name][numbers] = self._biomarkers[name].model.tile_scores(finite(values))
        return numbers

    def _gathered(self, usable: Numbers) -> TileScores:
        grid = self._tissue.grid
        return TileScores(
            grid.xy(usable), round(grid.side), {name: all_[usable] for name, all_ in self._scores.items()}
        )

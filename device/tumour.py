"""Keeps the tiles that a tumour model finds invasive."""

from typing import TYPE_CHECKING

import numpy as np

from device.scorer import TumourModel
from device.slide.grid import Grid, Numbers
from device.slide.marks import STAINED
from device.slide.quality import Verdict, Verdicts
from device.slide.tissue import Tissue

if TYPE_CHECKING:
    from device.models.runtime import Runner

_UNSEEN = -1


def keep_tumour(tissue: Tissue, model: TumourModel, runner: "Runner") -> None:
    """Exclude each tile whose centre lies outside the mask. The model sees a cell only when a tile in it is read."""
    grid = Grid(tissue.grid.slide, model.tiles, to_edge=True)
    normaliser = tissue.normaliser(model.stain)
    found = np.full(len(grid), _UNSEEN, np.int8)

    def judge(part: Numbers) -> Verdicts:
        pixels, verdicts = tissue.read(grid, part)
        decoded = verdicts != Verdict.CORRUPT
        verdicts[decoded] = Verdict.NOT_TUMOUR
        stained = np.flatnonzero(decoded & (pixels.min(axis=(1, 2, 3)) < STAINED))
        if len(stained):
            [logits] = runner(pixels[stained], normaliser)
            verdicts[stained[model.invasive(logits)]] = Verdict.USABLE
        return verdicts

    def mask(numbers: Numbers) -> Verdicts:
        cells = grid.at(tissue.grid.xy(numbers) + tissue.grid.side / 2)
        if len(wanted := grid.neighbourly(np.unique(cells[found[cells] == _UNSEEN]))):
            found[wanted] = np.concatenate(list(tissue.in_batches(judge, list(grid.batches(wanted, runner.batch)))))
        return found[cells]

    tissue.mask = mask

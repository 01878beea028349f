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


def keep_tumour(tissue: Tissue, model: TumourModel, runner: "Runner") -> None:
    """Exclude each tile whose centre lies outside the mask. The model sees only the cells that hold a centre."""
    grid = Grid(tissue.grid.slide, model.tiles, to_edge=True)
    normaliser = tissue.normaliser(model.stain)
    cells = grid.at(tissue.grid.xy(tissue.candidates) + tissue.grid.side / 2)

    def judge(part: Numbers) -> Verdicts:
        pixels, verdicts = tissue.read(grid, part)
        decoded = verdicts != Verdict.CORRUPT
        verdicts[decoded] = Verdict.NOT_TUMOUR
        stained = np.flatnonzero(decoded & (pixels.min(axis=(1, 2, 3)) < STAINED))
        if len(stained):
            [logits] = runner(pixels[stained], normaliser)
            verdicts[stained[model.invasive(logits)]] = Verdict.USABLE
        return verdicts

    wanted = grid.neighbourly(np.unique(cells))
    mask = np.empty(len(grid), np.int8)
    mask[wanted] = np.concatenate(list(tissue.in_batches(judge, list(grid.batches(wanted, runner.batch)))))
    for verdict in (Verdict.NOT_TUMOUR, Verdict.CORRUPT):
        tissue.exclude(tissue.candidates[mask[cells] == verdict], verdict)

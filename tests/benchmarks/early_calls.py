"""How many tiles early calls save on slides whose means are real ER scores, and how often they change a call."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from device.decision import Thresholds
from device.early import EarlyCalls

TILES = 10_000
THRESHOLDS = Thresholds(negative=0.3, positive=0.7)


def beta_tiles(rng, mean, concentration, tiles=TILES):
    return rng.beta(mean * concentration, (1 - mean) * concentration, tiles)


def read(early, scores, usable):
    """The call and the tiles that it took, from a slide whose tiles are already in random order."""
    places = np.flatnonzero(usable)
    for limit in (256, len(places)):
        if settled := early.settle(scores[places[:limit]], places[:limit], len(scores), THRESHOLDS, min_tiles=10):
            return settled.call, settled.tiles
    return THRESHOLDS.call(scores[usable].mean()), len(places)


def saving(means, concentration, usable_share):
    rng, used, changed = np.random.default_rng(0), [], 0
    candidates = round(TILES / usable_share)
    for mean in means:
        scores, usable = beta_tiles(rng, mean, concentration, candidates), rng.permutation(candidates) < TILES
        call, tiles = read(EarlyCalls(risk=1e-4), scores, usable)
        used.append(tiles)
        changed += call != THRESHOLDS.call(scores[usable].mean())
    print(
        f"  a + b = {concentration:<3} usable {usable_share:4.0%}: {TILES / np.mean(used):4.1f} times fewer tiles "
        f"(mean {np.mean(used):.0f}, median {np.median(used):.0f}), {changed} calls changed"
    )


def risk(stated, orders, tiles=500):
    """A hard case: tiles score 0 or 1, a third are unusable, and the mean is exactly at a threshold."""
    rng = np.random.default_rng(1)
    slide = np.repeat([1.0, 0.0, np.nan], [tiles * 7 // 10, tiles * 3 // 10, tiles // 2])
    early, changed = EarlyCalls(risk=stated), 0
    for _ in range(orders):
        scores = rng.permutation(slide)
        changed += read(early, scores, ~np.isnan(scores))[0] != "positive"
    upper = binomtest(changed, orders).proportion_ci().high
    print(f"  stated {stated:g}: {changed} of {orders:,} orders changed the call (95% upper limit {upper:.2g})")


if __name__ == "__main__":
    table = Path(os.environ["GREYZONE_TEST_DATA"]) / "tables/scores_tcga_brca_ctranspath_clam.csv"
    means = pd.read_csv(table)["P_ER"].dropna().clip(1e-6, 1 - 1e-6)
    print(f"{len(means)} slides of {TILES:,} Beta(a, b) tile scores, thresholds 0.3 and 0.7, risk 1e-4")
    for concentration, usable_share in [(1, 1), (2, 1), (4, 1), (10, 1), (4, 0.5)]:
        saving(means, concentration, usable_share)
    print("A slide exactly at a threshold")
    for stated, orders in [(0.05, 5_000), (1e-2, 10_000), (1e-4, 100_000)]:
        risk(stated, orders)

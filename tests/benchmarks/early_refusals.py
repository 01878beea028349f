"""How often an early call passes a slide that all of its tiles would refuse, and how many tiles a fit one needs."""

import numpy as np
from scipy.stats import binomtest

from device.early import EarlyCalls
from device.settings import Preprocessing
from tests.device.fitness import checked_early, is_refused, verdicts_of

SETTINGS = Preprocessing()
ONE_TILE_PAST = {
    "corrupt": verdicts_of(CORRUPT=801, USABLE=15_199, BACKGROUND=4000),
    "blurred": verdicts_of(BLURRED=8001, USABLE=8000, PEN=3999),
}


def tiles_read(slide, risk, orders):
    rng, early = np.random.default_rng(1), EarlyCalls(risk=risk)
    return np.array([checked_early(rng.permutation(slide), SETTINGS, early) for _ in range(orders)])


if __name__ == "__main__":
    print("Slides of 20,000 tiles that are one tile past a limit")
    for fault, slide in ONE_TILE_PAST.items():
        assert is_refused(slide, SETTINGS)
        for risk, orders in [(0.05, 4000), (0.01, 4000), *([(1e-4, 40_000)] if fault == "corrupt" else [])]:
            missed = int((tiles_read(slide, risk, orders) < len(slide)).sum())
            upper = binomtest(missed, orders).proportion_ci().high
            print(f"  {fault}, risk {risk:g}: passed in {missed} of {orders:,} orders (95% upper limit {upper:.2g})")
    print("Fit slides of 100,000 tiles, at a risk of 0.0001")
    for corrupt, blurred in [(0, 0), (1, 10), (3, 10), (0, 40), (0, 48)]:
        slide = verdicts_of(CORRUPT=1000 * corrupt, BLURRED=1000 * blurred, USABLE=1000 * (100 - corrupt - blurred))
        read = tiles_read(slide, 1e-4, 200)
        print(f"  {corrupt}% corrupt, {blurred}% blurred: a median of {np.median(read):,.0f} tiles are checked")

"""The TRR of `guaranteed` thresholds beside MAPIE's, on real ER scores. Needs GREYZONE_TEST_DATA and MAPIE."""

import os
import warnings
from decimal import Decimal
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from mapie.risk_control import BinaryClassificationController, BinaryRisk

from device.decision import Thresholds
from validation.stats.metrics import count
from validation.stats.thresholds import Targets, fit_guaranteed

CONFIDENCE = 0.95
SPLITS = 20
GRID_STEPS = (10, 20, 50)


def predict(scores, low, high):
    return np.select([scores <= low, scores >= high], [0, 1], np.nan)


def mapie(positive, scores, target, steps):
    """MAPIE's controller with its default correction, over every pair of an even grid."""
    pairs = np.array(list(combinations(np.linspace(0, 1, steps + 1), 2)))
    # A pair that calls nobody gets a p-value of NaN, after which MAPIE accepts no pair at all.
    pairs = pairs[(pairs[:, 0] >= scores.min()) | (pairs[:, 1] <= scores.max())]
    accuracy = BinaryRisk(lambda true, called: true == called, lambda _, called: ~np.isnan(called), True)
    controller = BinaryClassificationController(
        predict,
        accuracy,
        target,
        CONFIDENCE,
        best_predict_param_choice="abstention_rate",
        list_predict_params=pairs,
    )
    with warnings.catch_warnings(action="ignore"):
        best = controller.calibrate(scores, positive.astype(int)).best_predict_param
    return Thresholds() if best is None else Thresholds(negative=best[0], positive=best[1])


def main():
    tables = Path(os.environ["GREYZONE_TEST_DATA"]) / "tables"
    table = pd.read_csv(tables / "scores_tcga_brca_ctranspath_clam.csv").dropna(subset="P_ER")
    positive, scores = table["ER"].to_numpy() == 1, table["P_ER"].to_numpy()
    print(
        f"Mean TRR on the remaining cases over {SPLITS} splits (with all cases: on those), at confidence {CONFIDENCE}"
    )
    print("cases  target  greyzone  " + "  ".join(f"MAPIE 1/{steps}" for steps in GRID_STEPS) + "  splits behind each")
    for size, target in product((239, 486, 800, len(table)), ("0.85", "0.90", "0.95")):
        rates = []
        for seed in range(SPLITS if size < len(table) else 1):
            fit, rest = np.split(np.random.default_rng(seed).permutation(len(table)), [size])
            rest = rest if len(rest) else fit
            found = [
                fit_guaranteed(positive[fit], scores[fit], Targets(accuracy=Decimal(target)), CONFIDENCE).thresholds,
                *(mapie(positive[fit], scores[fit], float(target), steps) for steps in GRID_STEPS),
            ]
            rates.append([count(positive[rest], pair.calls(scores[rest])).definite / len(rest) for pair in found])
        means, behind = np.mean(rates, axis=0), np.sum([np.less(ours, theirs) for ours, *theirs in rates], axis=0)
        print(f"{size:5}  {target:>6}" + "".join(f"{rate:11.3f}" for rate in means), "", behind)


if __name__ == "__main__":
    main()

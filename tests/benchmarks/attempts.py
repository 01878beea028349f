"""How often any of twelve independent candidates at the limit passes with `attempts: 12`, where 2.5% is nominal."""

import sys
from itertools import product

import numpy as np
from scipy import stats

from tests.validation.stats import graders, measuring, prognoses, simulations
from validation.stats.estimate import Intervals, lower_bound
from validation.stats.paired import rate_difference

ATTEMPTS = 12
CONFIDENCE = 1 - 0.05 / ATTEMPTS


def rate(cases, limit):
    """Exact."""
    hits = np.arange(cases + 1)
    return stats.binom.pmf(hits, cases, limit)[
        lower_bound(hits, cases, Intervals(confidence=CONFIDENCE)) >= limit
    ].sum()


def rates_differ(cases, margin):
    """Exact."""
    return simulations.rate_difference_passes(cases, margin, lambda *counts: rate_difference(*counts, CONFIDENCE).lower)


def report(name, passes, *settings):
    found = {each: 1 - (1 - passes(*each)) ** ATTEMPTS for each in product(*settings)}
    worst = max(found, key=found.get)
    print(f"{name:22} mean {np.mean(list(found.values())):5.1%}   worst {found[worst]:5.1%} at {worst}", flush=True)


def main(repeats=12_000):
    at = {"repeats": repeats, "confidence": CONFIDENCE}
    sizes = [(288, 68), (32, 189)]
    report("a rate", rate, range(20, 2000, 7), (0.6, 0.8, 0.9, 0.95))
    report("difference of rates", rates_differ, (40, 68, 117), (0.05, 0.1, 0.2))
    report("AUC", lambda *each: simulations.auc_passes(*each, **at), sizes, simulations.SCORE_SHAPES, [0.85])
    report(
        "difference of AUCs",
        lambda *each: simulations.auc_difference_passes(*each, **at),
        *(sizes[:1], simulations.CHANGES, [0.85], [0.1]),
    )
    report(
        "quadratic kappa",
        lambda errors, cases: graders.table_passes("quadratic_kappa", graders.device("6 levels", errors), cases, **at),
        *(["near misses, many", "near misses, and guesses 5%"], [200]),
    )
    settings = measuring.ORDINARY | measuring.HARD
    for name in ("normal errors", "skewed and growing"):
        found = measuring.passes(settings[name], 200, **at)
        report(f"measured, {name}", found.get, found)
    report(
        "prognosis",
        lambda metric, name: max(prognoses.passes(metric, 300, prognoses.SETTINGS[name], **at)),
        *(["c_index", "low risk", "hazard_ratio"], ["ordinary", "heavy censoring"]),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

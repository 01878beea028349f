"""How often each interval lets a device pass that is exactly at its limit: the worst of every simulated setting."""

from itertools import product

from tests.validation.stats import simulations as simulate
from validation.stats.estimate import Intervals
from validation.stats.paired import tango_lower


def worst(name, passes, *settings):
    share, setting = max(((passes(*each), each) for each in product(*settings)), key=lambda found: found[0])
    print(f"{name:42} {share:6.1%}   at {setting}")


def main():
    for sizes in simulate.SET_SIZES:
        for method in ("clopper-pearson", "wilson"):
            worst(
                f"rates, {method}, {sizes}",
                lambda *setting: max(simulate.rate_passes(*setting).values()),
                [sizes],
                simulate.CALL_CHANCES,
                [10_000],
                [Intervals(method=method)],
            )
        worst(f"AUC, {sizes}", simulate.auc_passes, [sizes], simulate.SCORE_SHAPES, (0.7, 0.8, 0.9, 0.95), [5000])
        worst(
            f"AUC difference, {sizes}",
            simulate.auc_difference_passes,
            *([sizes], simulate.CHANGES, (0.8, 0.99), (0.05, 0.2), [4000]),
        )
    worst("other prevalences", simulate.prevalence_passes, simulate.SET_SIZES, simulate.CALL_CHANCES, [0.3], [3000])
    cases, margins = (*range(2, 41), 68, 117), (0.02, 0.05, 0.1, 0.2, 0.3)
    worst("rate difference", simulate.rate_difference_passes, cases, margins)
    plain = [lambda *counts: tango_lower(*counts, 0.95)]
    worst("rate difference, Tango's alone", simulate.rate_difference_passes, cases, margins, plain)
    tables = simulate.ROLE_CHANCES.values()
    worst("accuracy difference", simulate.accuracy_difference_passes, (20, 40, 100, 356), tables, [2000])
    clusters = (10, 30, 100)
    worst("clustered proportion", simulate.clustered_proportion_passes, clusters, (0.5, 0.9), (0.01, 0.8), [4000])
    worst("clustered AUC", simulate.clustered_auc_passes, clusters, (0.7, 0.9), [4000])
    worst("within-case SD", simulate.sd_passes, clusters, (2, 6), [4000])
    print("\nThresholds that miss a target in the population, and mean TRR")
    for name, setting in simulate.THRESHOLD_SETS.items():
        found = [simulate.broken_promises(*setting, 1000, confidence) for confidence in (None, 0.95)]
        print(f"{name:36} empirical {{:6.1%}} {{:.2f}}   guaranteed {{:6.1%}} {{:.2f}}".format(*found[0], *found[1]))


if __name__ == "__main__":
    main()

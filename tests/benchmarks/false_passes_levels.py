"""How often a device that calls one of several levels passes at its own limit, and what that costs in width.

Every setting is simulated briefly, and the worst few again at length with other draws, so that luck does not pick
the figure.
"""

from itertools import product

import numpy as np

from tests.validation.stats import graders
from tests.validation.stats.graders import CHANGES, ERRORS, MIXES, STATISTICS
from validation.stats.confusion import bootstrap_moments, table_estimate

SIZES = (30, 100, 1000)
SOME_MIXES = ("2 levels, one rare", "4 levels, one rare", "6 levels")
SOME_ERRORS = ("guesses 1%", "guesses 15%", "near misses, many")


def worst(name, passes, *settings):
    suspects = sorted(product(*settings), key=lambda setting: passes(*setting, 500))[-5:]
    share, setting = max((passes(*setting, 10_000), setting) for setting in suspects)
    print(f"{name:36} {share:6.1%}   at {setting}", flush=True)


def report(metric):
    def alone(mix, errors, *size):
        return graders.table_passes(metric, graders.device(mix, errors), *size)

    def paired(mix, errors, change, *size):
        return graders.difference_passes(metric, graders.two_devices(mix, errors, change), *size)

    worst(metric, alone, MIXES, ERRORS, SIZES)
    worst(f"{metric}, difference", paired, SOME_MIXES, SOME_ERRORS, CHANGES, SIZES)
    if "kappa" in metric:
        repeats = SOME_MIXES, SOME_ERRORS, SIZES, (2, 4)
        worst(f"{metric}, repeat scans", lambda *setting: graders.repeat_passes(metric, *setting), *repeats)


def far_errors():
    """Quadratic kappa on six levels turns on errors so rare that a sample may hold none."""
    kappa, near = STATISTICS["quadratic_kappa"], graders.noisy(6, 0.45) / 6
    chances = graders.device("6 levels", "near misses, and guesses 5%")
    truth, passed = graders.true_value("quadratic_kappa", chances), 0
    for table in graders.draw(chances, 90, 10_000):
        found, deviation = table_estimate(kappa, table, 0.95), bootstrap_moments(table, kappa.influences(table)[1])[0]
        passed += max(found.lower, found.upper - 1.7 * 2 * 1.96 * deviation) >= truth
    print(f"\nQuadratic kappa on 90 cases, if the interval were cut to 1.7 textbook widths: {passed / 10_000:.1%}")
    for cases in SIZES:
        ends = np.zeros((6, 6))
        ends[0, -1] = ends[-1, 0] = 0.5
        devices = [near + count / cases * (ends - near) for count in (2, 2.5, 3, 3.5)]
        share = max(graders.table_passes("quadratic_kappa", each, cases, 2000) for each in devices)
        print(f"Near misses, and about three calls in {cases} at the far end of the scale: {share:.1%}")


def main():
    for metric in STATISTICS:
        report(metric)
    far_errors()
    print("\nWidth over the textbook's, at 90, 300 and 1,000 cases")
    ordinary = ("near misses, many", "near misses, and guesses 5%")
    for metric, mix, errors in product(STATISTICS, ("3 levels", "4 levels, one rare", "6 levels"), ordinary):
        ratios = [graders.width_ratio(metric, graders.device(mix, errors), cases, 300) for cases in (90, 300, 1000)]
        print(f"{metric:18} {mix:20} {errors:28}", *(f"{ratio:.2f}" for ratio in ratios))


if __name__ == "__main__":
    main()

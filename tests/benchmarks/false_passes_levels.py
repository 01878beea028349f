"""How often a device that calls one of several levels passes at its own limit, and what that costs in width.

Every setting is simulated briefly, and the worst few again at length with other draws, so that luck does not pick
the figure.
"""

from itertools import product

from tests.validation.stats import graders
from tests.validation.stats.graders import CHANGES, ERRORS, MIXES, STATISTICS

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


def main():
    for metric in STATISTICS:
        report(metric)
    print("\nWidth over the textbook's, at 90, 300 and 1,000 cases")
    ordinary = ("near misses, many", "near misses, and guesses 5%")
    for metric, mix, errors in product(STATISTICS, ("3 levels", "4 levels, one rare", "6 levels"), ordinary):
        ratios = [graders.width_ratio(metric, graders.device(mix, errors), cases, 300) for cases in (90, 300, 1000)]
        print(f"{metric:18} {mix:20} {errors:28}", *(f"{ratio:.2f}" for ratio in ratios))


if __name__ == "__main__":
    main()

"""How often each interval of a measured quantity lets a device pass at its limit, and what that costs in width."""

import sys
from itertools import product

from tests.validation.stats import measuring
from tests.validation.stats.measuring import CHANGES, EXTREME, HARD, ORDINARY

DESIGNS = [(3, 5, 2), (3, 5, 5), (10, 20, 5)]
COMPONENTS = [(0.2, 0.2, 1), (1, 0.3, 0.5), (0.2, 1, 0.5)]


def heading(title, columns):
    print(f"\n{title:58}", *(f"{name:>15}"[:15] for name in columns))


def row(name, found, style="15.1%"):
    print(f"{name:58}", *(format(value, style) for value in found.values()), flush=True)


def main(repeats=2000):
    heading("Median width over the textbook's", measuring.QUANTITIES)
    for cases, name, change in product((30, 90, 1000), ORDINARY, (None, "similar")):
        found = measuring.typical_widths(ORDINARY[name], cases, 100, change)
        row(f"{name}, {cases} cases{', two devices' if change else ''}", found, "15.2f")
    heading("False passes", measuring.QUANTITIES)
    for cases, (name, setting) in product((30, 100, 1000), (ORDINARY | HARD | EXTREME).items()):
        row(f"{name}, {cases} cases", measuring.passes(setting, cases, repeats))
    heading("False passes of a difference", measuring.QUANTITIES)
    for cases, name, change in product((30, 100, 1000), ("normal errors", "skewed, near 1"), CHANGES):
        row(f"{name}, {change}, {cases} cases", measuring.passes((ORDINARY | HARD)[name], cases, repeats // 2, change))
    heading("False passes of precision", measuring.precision_passes(DESIGNS[0], COMPONENTS[0], "normal", 1))
    for shape, sds, errors in product(DESIGNS, COMPONENTS, ("normal", "exponential", "lognormal 0.8")):
        row(f"{shape}, SDs {sds}, {errors}", measuring.precision_passes(shape, sds, errors, repeats // 2))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

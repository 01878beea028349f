"""How often an arm of a reader study passes when it is exactly at the margin, and how right planned power is."""

import sys
from dataclasses import replace
from itertools import compress, product

import numpy as np

from tests.validation.stats.readers import reader_models as models
from tests.validation.stats.readers.reader_models import Design

DESIGNS = [
    *(Design(readers, cases) for readers, cases in ((3, 40), (3, 500), (5, 100), (5, 500), (10, 200), (20, 40))),
    Design(20, 500, "split"),
    Design(6, 100, "split"),
    Design(4, 400, "clustered"),
    Design(10, 100, "clustered"),
    Design(8, 200, "gaps"),
    Design(10, 200, "nested"),
]
DOUBTFUL = 0.027
POWERED = [Design(4, 500), Design(10, 150), Design(20, 100), Design(8, 300, "split"), Design(6, 400, "clustered")]


def families():
    settings = [("HH", 0.85, 0.85), ("LL", 0.70, 0.65), ("LH", 0.96, 0.91)]
    yield "Roe and Metz, AUC", [models.roe_metz(*each) for each in settings], DESIGNS
    yield "binary reads", [models.binary(*each) for each in settings], DESIGNS
    yield "readers who follow the device", [models.following(0.8, 0.9, device) for device in (0.9, 0.85)], DESIGNS
    for name in models.FIGURES:
        yield name, [models.figure(name, 0.4, 0.5)], DESIGNS[1:8:2]
    for name in ("mean absolute error", "ICC"):
        yield f"{name}, skewed", [models.skewed(name, 0.2, 0.3)], DESIGNS[1:8:2]
    yield "the device among readers", [models.device_as_reader(0.4, 0.5)], DESIGNS[1:8:2]


def worst(settings, repeats):
    """Every setting briefly, and the doubtful ones again on new draws: the worst of many short runs is mostly luck."""
    brief = np.array([models.passes(model, design, repeats // 8) for model, design in settings])
    doubtful = ((brief > DOUBTFUL) | (brief == brief.max(axis=0)) & (brief > 0)).any(axis=1)
    found = [(models.passes(*each, repeats, seed=1), *each) for each in compress(settings, doubtful)]
    return [max(found, key=lambda each: each[0][column]) for column in range(2)]


def main(repeats=4000):
    for name, family, designs in families():
        found = worst(list(product(family, designs)), repeats)
        for column, what in enumerate(("difference", "one arm")):
            shares, (_, control, test), design = found[column]
            print(f"{name:30} {what:10} {shares[column]:5.1%}  at {control:.2f} to {test:.2f}, {design}", flush=True)
    print("\nPower, planned and simulated")
    for name, model, margin in (
        ("AUC, superiority", models.roe_metz("LL", 0.80, 0.86), 0),
        ("AUC, non-inferiority", models.roe_metz("HL", 0.90, 0.90), 0.06),
        ("sensitivity, superiority", models.binary("HL", 0.75, 0.87), 0),
        ("sensitivity, non-inferiority", models.binary("LH", 0.88, 0.88), 0.10),
    ):
        for design in POWERED:
            power = replace(models.planned(model, design, 150), margin=margin).power(
                design.readers, design.patients.count
            )
            simulated = models.passes(model, design, repeats // 4, margin)[0]
            if abs(simulated - power) > 0.025:
                simulated = models.passes(model, design, 2 * repeats, margin, seed=1)[0]
            print(f"{name:30} {power:.2f} {simulated:.2f}  {design}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

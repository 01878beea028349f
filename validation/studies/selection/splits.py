"""The 70/15/15 split. In a record the validation set is `threshold`, and the training set is `fine_tune`."""

from decimal import Decimal

import pandas as pd

from device.errors import InputError
from validation.cohort.split import Sizes, deal, draw, rank, sizes_of
from validation.protocol.cohort import Biomarker
from validation.studies.selection.protocol import SelectionSplit

TRAINING, VALIDATION, TEST = "fine_tune", "threshold", "test"
SET_NAMES = {TRAINING: "training", VALIDATION: "validation", TEST: "test", "unused": "unused"}


def draw_split(
    cases: pd.DataFrame, split: SelectionSplit, name: str, biomarker: Biomarker, seed: int
) -> "pd.Series[str]":
    """The set of each of one biomarker's cases. Those that are `seen` by the tumour model can only train."""
    cohort, ratio = sizes_of(cases["reference"]), biomarker.population_ratio
    sizes = {TEST: draw(cohort, split.test, ratio), VALIDATION: draw(cohort, split.validation, ratio)}
    if split.hold_out_sites:
        sets = _by_site(cases, sizes, name, biomarker, seed)
    else:
        sets = deal(cases[~cases["seen"]], sizes, seed, name).replace("unused", TRAINING)
    sets = sets.reindex(cases.index, fill_value=TRAINING)
    for part, least in (sizes | {TRAINING: Sizes(1, 1)}).items():
        found = sizes_of(cases["reference"][sets == part])
        if min(found) < 1 or (not split.hold_out_sites and not _covers(found, least)):
            raise InputError(
                f"{name}, seed {seed}: the {SET_NAMES[part]} set would have only {found.positive} positive and "
                f"{found.negative} negative cases, of {cohort.positive} and {cohort.negative} in the cohort.",
                f"Add {'sites' if split.hold_out_sites else 'cases'}, or change the shares under split."
                + (" What the tumour model was developed on cannot be held out." if cases["seen"].any() else ""),
            )
    return sets


def _by_site(
    cases: pd.DataFrame, sizes: dict[str, Sizes], name: str, biomarker: Biomarker, seed: int
) -> "pd.Series[str]":
    """Each set takes whole sites until they cover its draw, and then all of their cases that the ratio allows."""
    free = set(cases["site"]) - set(cases["site"][cases["seen"]])
    queue = sorted(free, key=lambda site: rank(seed, name, site))
    sets = pd.Series(TRAINING, index=cases.index, dtype=object)
    for part, needed in sizes.items():
        pool, taken = cases[:0], []
        while queue and not _covers(sizes_of(pool["reference"]), needed):
            taken.append(queue.pop(0))
            pool = cases[cases["site"].isin(taken)]
        everyone = draw(sizes_of(pool["reference"]), Decimal(1), biomarker.population_ratio)
        sets.loc[pool.index] = deal(pool, {part: everyone}, seed, name)
    return sets


def _covers(found: Sizes, needed: Sizes) -> bool:
    return found.positive >= needed.positive and found.negative >= needed.negative

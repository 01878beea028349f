"""Who read what and when, and which reads are missing. None of this shows a result."""

import numpy as np

from validation.stats.estimate import Bools
from validation.studies.readers.grid import ReadGrid
from validation.studies.readers.results import Layout, ReadDesign, Washout, Workload
from validation.studies.readers.tables import CONTROL, TEST

CROSSED_FROM = 0.8
"""Where this share of all possible reads was begun, the others were lost, and not left out by design."""
PAIRED_FROM = 0.1


def layout_of(grid: ReadGrid) -> Layout:
    listed = np.array(list(grid.listed.values()))
    in_any = listed.any(axis=0)
    if listed.all(axis=0).sum() < PAIRED_FROM * in_any.sum():
        return "unpaired"
    return "crossed" if in_any.sum() >= CROSSED_FROM * in_any.size else "split"


def missing_reads(grid: ReadGrid) -> dict[str, Bools]:
    """By arm. An empty row is always a missing read. So is any other gap that the layout does not account for."""
    in_any = np.any(list(grid.listed.values()), axis=0)
    due = {"crossed": np.ones_like(in_any), "split": in_any, "unpaired": np.zeros_like(in_any)}[layout_of(grid)]
    return {role: (due | grid.listed[role]) & ~reads.made for role, reads in grid.arms.items()}


def design_of(grid: ReadGrid, has_calls: bool) -> ReadDesign:
    missing, ids = missing_reads(grid), grid.cases["case_id"].to_numpy()
    return ReadDesign(
        layout=layout_of(grid),
        cases=len(ids),
        patients=grid.patients.count,
        reads={role: reads.made.sum() for role, reads in grid.arms.items()},
        missing={role: cells.sum() for role, cells in missing.items()},
        undecided={role: (reads.made & np.isnan(reads.values)).sum() * has_calls for role, reads in grid.arms.items()},
        readers={
            name: {
                role: Workload(reads=reads.made[row].sum(), missing=ids[missing[role][row]].tolist())
                for role, reads in grid.arms.items()
            }
            for row, name in enumerate(grid.names)
        },
    )


def washout_of(grid: ReadGrid, stated: int | None) -> Washout | None:
    if TEST not in grid.arms:
        return None
    waits = (grid.days[TEST] - grid.days[CONTROL])[grid.arms[TEST].made & grid.arms[CONTROL].made]
    days = np.abs(waits[np.isfinite(waits)])
    if not len(days):
        return None
    return Washout(
        pairs=len(days),
        undated=len(waits) - len(days),
        shortest=days.min(),
        median=np.median(days),
        too_short=(days < (stated or 0)).sum(),
        control_first=(waits > 0).sum(),
    )

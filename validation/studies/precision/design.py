"""What the layout of the scans can show, whatever their scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from validation.analysis.coverage import beyond_reach
from validation.stats.agreement import Pairs
from validation.studies.precision.protocol import ALL, REPEATS, PrecisionProtocol
from validation.wording import counted, listed

IN_STUDY = "a scan of a case with several"


def factor_column(factor: str) -> str:
    return f"column:{factor}"


def pair_sets(protocol: PrecisionProtocol, scans: pd.DataFrame) -> dict[str, Pairs]:
    """All pairs of scans of a case, those alike in every factor, and those that differ in each."""
    pairs = Pairs.within(scans["case_id"].to_numpy(str))
    differ = {factor: pairs.differ_in(scans[factor_column(factor)].to_numpy(str)) for factor in protocol.factors}
    alike = ~np.any([np.zeros(len(pairs.case), bool), *differ.values()], axis=0)
    return {ALL: pairs, REPEATS: pairs.where(alike)} | {factor: pairs.where(kept) for factor, kept in differ.items()}


def design_remarks(protocol: PrecisionProtocol, scans: pd.DataFrame) -> Iterator[str]:
    cases = {across: len(np.unique(pairs.case)) for across, pairs in pair_sets(protocol, scans).items()}
    for criterion in protocol.acceptance:
        if criterion.metric != "score_sd":
            yield from beyond_reach(criterion, cases[criterion.across], protocol.intervals)
    if constant := [factor for factor in protocol.factors if not cases[factor]]:
        yield f"No case was scanned under two levels of {listed(constant)}, so their effect is not shown."
    per_case = scans["case_id"].value_counts().sort_index()
    if len(short := per_case.index[per_case < per_case.max()]):
        yield (
            f"{counted(len(short), 'case')} had fewer than {per_case.max()} scans: {listed(short, 4)}. "
            "Failed scans that are left out of the table flatter the device."
        )

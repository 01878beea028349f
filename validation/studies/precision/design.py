"""Which scans are compared with which."""

import numpy as np
import pandas as pd

from validation.endpoints.precision import ALL, REPEATS
from validation.stats.agreement import Pairs
from validation.studies.precision.protocol import PrecisionProtocol


def factor_column(factor: str) -> str:
    return f"column:{factor}"


def pair_sets(protocol: PrecisionProtocol, scans: pd.DataFrame) -> dict[str, Pairs]:
    """All pairs of scans of a case, those alike in every factor, and those that differ in each."""
    pairs = Pairs.within(scans["case_id"].to_numpy(str))
    differ = {factor: pairs.differ_in(scans[factor_column(factor)].to_numpy(str)) for factor in protocol.factors}
    alike = ~np.any([np.zeros(len(pairs.case), bool), *differ.values()], axis=0)
    return {ALL: pairs, REPEATS: pairs.where(alike)} | {factor: pairs.where(kept) for factor, kept in differ.items()}

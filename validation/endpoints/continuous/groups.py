"""Agreement by subgroup, by level and within sites."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from validation.endpoints.clinical import ClinicalTerms
from validation.endpoints.continuous.readings import Readings
from validation.endpoints.continuous.results import LevelBand, MeasuredGroup
from validation.stats.differences import holm, mean_difference
from validation.stats.estimate import Estimate
from validation.stats.measurements import Measurements, Quantity


def break_down(
    terms: ClinicalTerms, members: Mapping[str, Mapping[str, pd.DataFrame]], test: pd.DataFrame, overall: Readings
) -> dict[str, list[MeasuredGroup]]:
    """Every test of a difference for one biomarker is corrected for all the others."""
    differences = overall.results - overall.reference
    compared = {"bias": differences, "mean_absolute_error": np.abs(differences)}
    found, raw = {}, {}
    for factor, groups in members.items():
        for group, rows in groups.items():
            inside = test.index.isin(rows.index)
            found[factor, group] = overall[inside].closeness(terms.criteria, terms.intervals)
            for metric, values in compared.items() if len(rows) >= terms.smallest_subgroup else ():
                if (p_value := mean_difference(values[inside], values[~inside])) is not None:
                    raw[factor, group, metric] = p_value
    adjusted = dict(zip(raw, holm(list(raw.values())), strict=True))
    return {
        factor: [
            MeasuredGroup(
                name=group,
                **dict(found[factor, group]),
                too_small=len(rows) < terms.smallest_subgroup,
                p_values={
                    each: adjusted[factor, group, each] for each in compared if (factor, group, each) in adjusted
                },
            )
            for group, rows in groups.items()
        ]
        for factor, groups in members.items()
    }


def by_level(terms: ClinicalTerms, overall: Readings) -> list[LevelBand]:
    """Thirds of the cases, as near as equal references allow."""
    if not len(overall.reference):
        return []
    band = np.searchsorted(np.quantile(overall.reference, [1 / 3, 2 / 3], method="inverted_cdf"), overall.reference)
    return [
        LevelBand(
            **dict(part.closeness([], terms.intervals)), lowest=part.reference.min(), highest=part.reference.max()
        )
        for part in (overall[band == number] for number in np.unique(band))
    ]


def pearson_within_sites(overall: Readings, sites: "pd.Series[str]") -> Estimate:
    """About each site's own means, so a model gains nothing by recognising the lab."""
    values = pd.DataFrame({"reference": overall.reference, "result": overall.results}, sites.to_numpy(str)).dropna()
    values = values[(values.index != "") & values.index.duplicated(keep=False)]
    centred = values - values.groupby(level=0).transform("mean")
    found = Measurements.of(*centred.to_numpy(float).T).estimate(Quantity("pearson"), 0.95)
    return Estimate(reason=found.reason) if found.value is None else Estimate(value=found.value)

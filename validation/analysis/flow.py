"""What became of every row and case."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd
from pydantic import ConfigDict, Field

from device.schema import Frozen
from validation.analysis.panel import PanelAgreement
from validation.cohort.cases import EXCLUSIONS, SETS
from validation.cohort.rules import rule_keys
from validation.cohort.split import Sizes, sizes_of
from validation.findings.catalogue import phrase
from validation.protocol.tables import Table


class ByClass(Frozen):
    """Cases by the strata of their endpoint, such as `positive` and `negative`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, int] = Field(init=False)

    def __getitem__(self, stratum: str) -> int:
        return self.sizes[stratum]

    @property
    def sizes(self) -> Sizes:
        return self.__pydantic_extra__

    @property
    def total(self) -> int:
        return sum(self.sizes.values())


class Excluded(Frozen):
    exclusion: str
    reason: str
    cases: int
    by_class: ByClass
    """Of those that have a reference."""


class Flow(Frozen):
    """One biomarker's cases."""

    read: int
    included: int
    """After the case table's rules."""
    excluded: list[Excluded]
    cohort: ByClass
    sets: dict[str, ByClass]
    panel: PanelAgreement | None = None
    """If a panel sets the reference."""


class RawValue(Frozen):
    """A row of `values.csv`."""

    biomarker: str
    column: str
    value: str = ""
    count: int
    meaning: str


class RowOutcome(Frozen):
    """A row of `rows.csv`."""

    table: str
    outcome: str
    """A key, which `phrase` puts into words."""
    count: int


def by_class(strata: "pd.Series[str]") -> ByClass:
    return ByClass.model_validate(sizes_of(strata))


def trace(cases: pd.DataFrame, strata: "pd.Series[str]", table: Table, sets: Sequence[str] = SETS) -> Flow:
    """A rule that excluded nobody is listed too, since that may be a slip."""
    in_set = {name: cases["set"].isin([name]) for name in sets}
    out = cases.loc[cases["set"] == "excluded", ["exclusion", "rule", "reason"]]

    def step(exclusion: str, reason: str, rows: pd.DataFrame) -> Excluded:
        return Excluded(exclusion=exclusion, reason=reason, cases=len(rows), by_class=by_class(strata[rows.index]))

    steps = [step("rule", phrase(key), out[out["rule"] == key]) for key in rule_keys(table)]
    others = {exclusion: out[out["exclusion"] == exclusion] for exclusion in EXCLUSIONS if exclusion != "rule"}
    steps += [step(exclusion, rows["reason"].iloc[0], rows) for exclusion, rows in others.items() if len(rows)]
    return Flow(
        read=len(cases),
        included=int((cases["exclusion"] != "rule").sum()),
        excluded=steps,
        cohort=by_class(strata[cases["set"] != "excluded"]),
        sets={name: by_class(strata[rows]) for name, rows in in_set.items() if rows.any() or name == "test"},
    )


def tally(keys: "pd.Series[str]") -> dict[str, int]:
    return dict(sorted(Counter(keys.tolist()).items()))

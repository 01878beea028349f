"""What became of every row and case."""

from collections.abc import Sequence

import pandas as pd

from device.schema import Frozen
from validation.cohort.cases import EXCLUSIONS, SETS
from validation.cohort.rules import rule_reasons
from validation.protocol.tables import Table


class ByClass(Frozen):
    positive: int
    negative: int

    @property
    def total(self) -> int:
        return self.positive + self.negative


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
    count: int


def by_class(cases: pd.DataFrame) -> ByClass:
    counts = cases["reference"].value_counts()
    return ByClass(positive=counts.get("positive", 0), negative=counts.get("negative", 0))


def trace(cases: pd.DataFrame, table: Table, sets: Sequence[str] = SETS) -> Flow:
    """A rule that excluded nobody is listed too, since that may be a slip."""
    cases = cases[["set", "reference", "exclusion", "reason"]]
    out = cases[cases["set"] == "excluded"]
    found = {(exclusion, reason) for exclusion, reason in out[["exclusion", "reason"]].drop_duplicates().to_numpy()}
    steps = [("rule", reason) for reason in rule_reasons(table)]
    steps += sorted(found - set(steps), key=lambda step: (EXCLUSIONS.index(step[0]), step[1]))
    leaving = {step: out[out["reason"] == step[1]] for step in steps}
    members = {name: cases[cases["set"] == name] for name in sets}
    return Flow(
        read=len(cases),
        included=int((cases["exclusion"] != "rule").sum()),
        excluded=[
            Excluded(exclusion=exclusion, reason=reason, cases=len(rows), by_class=by_class(rows))
            for (exclusion, reason), rows in leaving.items()
        ],
        cohort=by_class(cases[cases["set"] != "excluded"]),
        sets={name: by_class(rows) for name, rows in members.items() if len(rows) or name == "test"},
    )

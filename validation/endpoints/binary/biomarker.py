"""How a binary biomarker's references and answers are read, and how its cases are drawn."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import ClassVar, Literal, Self

import pandas as pd
from pydantic import Field

from device.decision import Call, Thresholds
from validation.cohort.reference import Reference
from validation.cohort.sheet import Sheet
from validation.cohort.split import Sizes, share_of
from validation.endpoints.binary.cutting import Cut, in_spans, read_cut
from validation.endpoints.binary.status import Meaning, read_calls, read_status
from validation.endpoints.endpoint import Endpoint, Labelled
from validation.protocol.criteria import Measure, MetricChoice
from validation.protocol.fields import Statement
from validation.protocol.text import place_of
from validation.stats.estimate import Texts
from validation.stats.metrics import METRICS, NEEDS_POSITIVE_CALLS, Metric

CLASSES = pd.Index(["positive", "negative"])
ERROR_RATES = ("false_negative_rate", "false_positive_rate")
MEASURES: dict[str, Measure] = {
    **dict.fromkeys(METRICS, Measure()),
    **dict.fromkeys(ERROR_RATES, Measure("lower")),
    "auc": Measure(form="decimal", of_scores=True),
}
OF_CALLS = {"trr": ("trr",), "class_errors": (*ERROR_RATES, "sensitivity", "specificity")}
"""What a study of calls against a reference should hold to a criterion."""


def strata_of(references: "pd.Series[str]") -> "pd.Series[str]":
    return pd.Series(pd.Categorical.from_codes(CLASSES.get_indexer(pd.Index(references)), CLASSES), references.index)


def draw_at_ratio(pool: Sizes, share: Decimal, ratio: Decimal | None) -> Sizes:
    """A share of the pool at `ratio` positives per negative, limited by the scarcer class."""
    drawn = share_of(pool, share)
    if ratio is None:
        return drawn
    if pool["positive"] / Fraction(ratio) <= pool["negative"]:
        return drawn | {"negative": _round_half_up(drawn["positive"] / Fraction(ratio))}
    return drawn | {"positive": _round_half_up(drawn["negative"] * Fraction(ratio))}


def _round_half_up(value: Fraction) -> int:
    return math.floor(value + Fraction(1, 2))


class Binary(Endpoint):
    type: Literal["binary"] = "binary"
    """Positive or negative. This is the type of a biomarker that names none."""
    uses_thresholds: ClassVar[bool] = True

    @property
    def every_call(self) -> tuple[str, ...]:
        return tuple(call.value for call in Call)

    def calling_at(self, thresholds: Thresholds) -> Self:
        return self.model_copy(update={"thresholds": thresholds})

    def decide(self, answers: pd.DataFrame, thresholds: Thresholds) -> Texts:
        return thresholds.calls(answers["score"])

    def read_calls(self, sheet: Sheet, column: str) -> "pd.Series[str]":
        return read_calls(sheet, column)


class BinaryBiomarker(Binary, Labelled):
    cutoff: Statement | None = None
    """What the reference method calls positive."""
    values: dict[str, Meaning] | None = None
    """The meaning of each raw value. It replaces the usual spellings of positive and negative."""
    positive_if: Cut | None = None
    """For a reference that is a number: which are positive, such as `"> 25"` or `">= 1%"`."""
    population_ratio: Decimal | None = Field(None, gt=0, le=10_000, max_digits=20)
    """Positives per negative in the population. A study that draws sets does so at this ratio."""
    calls: Literal["both", "negative-only"] = "both"
    """A negative-only biomarker is never called positive."""

    @property
    def negative_only(self) -> bool:
        return self.calls == "negative-only"

    @property
    def metrics(self) -> list[Metric]:
        """Those that its calls can have."""
        return [metric for metric in METRICS if not (self.negative_only and metric in NEEDS_POSITIVE_CALLS)]

    @property
    def measures(self) -> Mapping[str, Measure]:
        kappa = {} if self.negative_only else {"kappa": Measure(range=(-1, 1), form="decimal")}
        return {metric: MEASURES[metric] for metric in self.metrics} | kappa

    def criterion_problems(self, criterion: MetricChoice, has_scores: bool) -> Iterator[str]:
        if self.negative_only and criterion.metric in {*NEEDS_POSITIVE_CALLS, "kappa"}:
            yield f"{place_of(criterion.id)}{criterion.biomarker} is negative-only, so it has no {criterion.metric}."
        else:
            yield from super().criterion_problems(criterion, has_scores)

    def read_calls(self, sheet: Sheet, column: str) -> "pd.Series[str]":
        calls = super().read_calls(sheet, column)
        if self.negative_only:
            positive = set(sheet[column][calls == Call.POSITIVE])
            advice = "Remove `calls: negative-only` from the biomarker, or map it under the device's calls.values."
            sheet.translate(column, lambda cell: None if cell in positive else cell, "is a positive call", advice)
        return calls

    def read_labels(self, name: str, sheet: Sheet, column: str, whole: Sheet) -> "pd.Series[str]":
        if self.positive_if:
            return read_cut(sheet, column, name, self.positive_if, self.values or {})
        return read_status(sheet, column, name, self.values, whole)

    def read_reference(self, name: str, sheet: Sheet, whole: Sheet) -> Reference:
        reference = super().read_reference(name, sheet, whole)
        if not self.positive_if:
            return reference
        listed = {column: in_spans(sheet[column], labels) for column, labels in reference.meanings.items()}
        return replace(reference, listed=listed)

    def strata(self, cases: pd.DataFrame) -> "pd.Series[str]":
        return strata_of(cases["reference"])

    def draw(self, pool: Sizes, share: Decimal) -> Sizes:
        return draw_at_ratio(pool, share, self.population_ratio)

"""How a continuous biomarker's references and results are read, and which metrics it has."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from device.decision import Call, Thresholds
from device.errors import InputError
from validation.cohort.cells import as_number
from validation.cohort.quantities import parts_of
from validation.cohort.reference import Reference
from validation.cohort.sheet import Sheet
from validation.endpoints.continuous.scale import MeasuringScale
from validation.endpoints.endpoint import Endpoint, Labelled
from validation.protocol.criteria import Measure, MetricChoice
from validation.protocol.text import place_of
from validation.stats.estimate import Texts

EVERY_CASE = "all"
ANY = (-math.inf, math.inf)
AT_A_CUT_OFF = {
    **dict.fromkeys(["sensitivity", "specificity", "ppv", "npv"], Measure(needs=("at",))),
    **dict.fromkeys(["false_negative_rate", "false_positive_rate"], Measure("lower", needs=("at",))),
    "accuracy": Measure(needs=("at",)),
    "auc": Measure(form="decimal", needs=("at",)),
}


class Continuous(MeasuringScale, Endpoint):
    type: Literal["continuous"]
    """A measured quantity."""

    def read_scores(self, sheet: Sheet, columns: list[str]) -> Mapping[str, "pd.Series[float]"]:
        if len(columns) != 1:
            raise InputError(f"{place_of(columns[0]) if columns else ''}a continuous biomarker takes one column.")
        return {"score": self.read(sheet, columns[0], of_device=True)}

    def decide(self, answers: pd.DataFrame, thresholds: Thresholds) -> Texts:
        return np.where(np.isfinite(answers["score"].to_numpy(float)), "", Call.NO_RESULT.value)

    def criterion_problems(self, criterion: MetricChoice, has_scores: bool) -> Iterator[str]:
        yield from super().criterion_problems(criterion, has_scores)
        low, high = self.range or ANY
        runs = f"{criterion.biomarker} runs from {low:g} to {high:g}"
        if criterion.at is not None and not low <= criterion.at <= high:
            yield f"{runs}, so {criterion.at:g} is no cut-off for it."
        if criterion.tolerance and criterion.tolerance >= self.span:
            yield f"{runs}, so any result is within {criterion.tolerance:g}."


class ContinuousBiomarker(Continuous, Labelled):
    ordered: ClassVar[bool] = True

    @property
    def measures(self) -> Mapping[str, Measure]:
        signed = Measure("neither", (-self.span, self.span), "quantity", self.unit)
        size = Measure("lower", (0, self.span), "quantity", self.unit)
        return {
            "trr": Measure(),
            "bias": replace(signed, takes=("at",)),
            "limits_of_agreement": signed,
            "lower_limit_of_agreement": replace(signed, better="higher"),
            "upper_limit_of_agreement": replace(signed, better="lower"),
            "mean_absolute_error": size,
            "within": Measure(needs=("tolerance",)),
            **dict.fromkeys(["icc", "concordance"], Measure(range=(-1, 1), form="decimal")),
            "slope": Measure("neither", ANY, "decimal"),
            "intercept": replace(signed, range=ANY) if self.range and self.range[0] else signed,
            **AT_A_CUT_OFF,
        }

    def read_labels(self, name: str, sheet: Sheet, column: str, whole: Sheet) -> "pd.Series[str]":
        numbers = self.read(sheet, column)
        labels = ["" if math.isnan(number) else repr(number + 0).removesuffix(".0") for number in numbers.tolist()]
        return pd.Series(labels, numbers.index, object)

    def read_reference(self, name: str, sheet: Sheet, whole: Sheet) -> Reference:
        """The report lists what was interpreted, and counts the plain numbers together."""
        reference = super().read_reference(name, sheet, whole)
        meanings, listed = {}, {}
        for column, labels in reference.meanings.items():
            entries = map(self._listed, sheet[column].tolist(), labels.tolist())
            rows = pd.DataFrame(list(entries), labels.index, ["cell", "meaning"], object)
            listed[column], meanings[column] = rows["cell"], rows["meaning"]
        return replace(reference, meanings=meanings, listed=listed)

    def _listed(self, cell: str, label: str) -> tuple[str, str]:
        if label and cell == label:
            return "any number", "that number"
        side, number, percent = parts_of(cell)
        written = as_number(number, ",")
        if side or not label or written is None or cell in self.values:
            return cell, label
        ratio = float(label) / written if written else 1
        meaning = "that number times 100" if ratio > 2 else "that number over 100" if ratio < 0.5 else "that number"
        return "any percentage" if percent else "any number", meaning

    def strata(self, cases: pd.DataFrame) -> "pd.Series[str]":
        codes = np.where(cases["reference"] == "", -1, 0)
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index([EVERY_CASE])), cases.index)

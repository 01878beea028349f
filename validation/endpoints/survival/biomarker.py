"""How a survival biomarker's references and answers are read, and which metrics it has."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import inf
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from device.decision import Call, Thresholds
from validation.cohort.reference import Reference
from validation.cohort.rules import spelling
from validation.cohort.sheet import Sheet
from validation.cohort.undecided import undecided
from validation.endpoints.endpoint import Referenced
from validation.endpoints.probabilities import OF_PROBABILITIES, read_probabilities
from validation.endpoints.survival.endings import Ending, read_endings
from validation.endpoints.survival.reference import FollowUpColumns, TermKind, TimeUnit, as_text, read_adjusting
from validation.protocol.criteria import Measure, MetricChoice, unknown_name
from validation.protocol.fields import Name, Several
from validation.protocol.text import place_of
from validation.record.tables import numbers
from validation.stats.estimate import Texts
from validation.wording import listed

RATIOS = ("hazard_ratio", "adjusted_hazard_ratio")
MEASURES = {
    "trr": Measure(),
    "c_index": Measure(form="decimal", of_scores=True),
    "risk": Measure("neither", needs=("category",)),
    **dict.fromkeys(RATIOS, Measure("neither", (0, inf), "quantity", needs=("category",))),
    **OF_PROBABILITIES,
}
_TAKES = {
    "risk": ("categories", "horizon"),
    "hazard_ratio": ("categories",),
    "adjusted_hazard_ratio": ("categories", "adjust_for"),
    **dict.fromkeys(OF_PROBABILITIES, ("probabilities",)),
}
"""The keys without which a biomarker lacks a metric."""
MOST_CATEGORIES = 10


class SurvivalBiomarker(Referenced):
    type: Literal["survival"]
    """A score that rises with the risk of an event, or a category of that risk."""
    reference: FollowUpColumns
    """The columns of each case's follow-up."""
    values: dict[str, Ending] | None = None
    """The meaning of each raw value of the event column. It replaces the usual spellings."""
    unit: TimeUnit
    """Of the times and the horizon."""
    horizon: PositiveFloat | None = None
    """Risks are for this time, and later follow-up is ignored. Without it, all follow-up counts."""
    probabilities: bool = False
    """The scores claim to be the risk of the event by the horizon."""
    categories: dict[Name, float | None] | list[Name] = Field({}, max_length=MOST_CATEGORIES)
    """From the lowest risk up, each with the score at which it begins, which the first may leave `null`. For a device
    that gives the category itself, a list will do."""
    adjust_for: dict[Name, TermKind] | Several[Name] = {}
    """Columns of the case table, for `adjusted_hazard_ratio`. One that mixes numbers and words needs its scale."""

    calls_the_reference: ClassVar[bool] = False

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names, starts = list(self.categories), list(self.starts.values())
        if len(names) == 1 or len(set(map(spelling, names))) < len(names):
            raise ValueError("categories takes two or more, with different names")
        if reserved := [name for name in names if undecided(name)]:
            raise ValueError(f'"{reserved[0]}" stands for a missing answer, so a category needs another name')
        if any(start >= following for start, following in pairwise(starts)):
            raise ValueError("list the categories from the lowest risk up, each with the score at which it begins")
        if self.probabilities and not self.horizon:
            raise ValueError("probabilities need the horizon by which the event is predicted")
        if self.probabilities and not all(0 < start <= 1 for start in starts[1:]):
            raise ValueError("the categories of probabilities begin between 0 and 1: write 20% as 0.2")
        if self.adjust_for and not names:
            raise ValueError("adjust_for is for the hazard ratios between categories, so give categories")
        return self

    @property
    def starts(self) -> dict[str, float]:
        """The score at which each category begins. Empty where the device gives the category itself."""
        if isinstance(self.categories, list):
            return {}
        return {name: -inf if start is None else start for name, start in self.categories.items()}

    @property
    def has_competing(self) -> bool:
        return "competing" in (self.values or {}).values()

    @property
    def measures(self) -> Mapping[str, Measure]:
        return {metric: measure for metric, measure in MEASURES.items() if not self._lacks(metric)}

    def _lacks(self, metric: str) -> list[str]:
        return [key for key in _TAKES.get(metric, ()) if not getattr(self, key)]

    def criterion_problems(self, criterion: MetricChoice, has_scores: bool) -> Iterator[str]:
        name, metric, category = criterion.biomarker, criterion.metric, criterion.category
        if lacking := self._lacks(metric):
            yield f"{place_of(metric)}{metric} needs {listed(lacking)} under {name}, which has {listed(self.measures)}."
            return
        yield from super().criterion_problems(criterion, has_scores)
        if category and self.categories:
            yield from unknown_name(category, f"a category of {name}", self.categories)
            if metric in RATIOS and category == self.every_call[0]:
                yield f'{place_of(category)}a hazard ratio is against "{category}", so name another category.'

    @property
    def every_call(self) -> tuple[str, ...]:
        return (*map(str, self.categories), Call.NO_RESULT.value) if self.categories else ()

    def decide(self, answers: pd.DataFrame, thresholds: Thresholds) -> Texts:
        scores = answers["score"].to_numpy(np.float64)
        names = np.array(list(self.starts) or [""])
        calls = names[np.digitize(scores, list(self.starts.values())[1:])]
        return np.where(np.isfinite(scores), calls, Call.NO_RESULT.value)

    def read_scores(self, sheet: Sheet, columns: list[str]) -> Mapping[str, "pd.Series[float]"]:
        read = read_probabilities(sheet, columns) if self.probabilities else super().read_scores(sheet, columns)
        if self.categories and not self.starts:
            advice = "Give each of the categories the score at which it begins, as in {low: 0, high: 0.5}."
            sheet.refuse(columns[0], read["score"].notna(), "is in no category", advice)
        for first, start in list(self.starts.items())[:1]:
            advice = f"{first} begins at {start:g}. If it has no lower end, write `{first}: null`."
            sheet.refuse(columns[0], read["score"] < start, "is in no category", advice)
        return read

    def read_calls(self, sheet: Sheet, column: str) -> "pd.Series[str]":
        known = {spelling(name): str(name) for name in self.categories}

        def meaning(cell: str) -> str | None:
            if undecided(cell):
                return Call.NO_RESULT.value
            return known.get(spelling(cell)) or known.get(spelling(cell).removesuffix("risk").rstrip(" -_"))

        advice = "List it under the biomarker's categories, or map it under the device's calls.values."
        return sheet.translate(column, meaning, "is not a known category", advice)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.reference.columns, *self.adjust_for]))

    def read_reference(self, name: str, sheet: Sheet, whole: Sheet) -> Reference:
        endings = read_endings(sheet, self.reference.event, name, self.values, whole)
        times = self.reference.read_times(name, sheet, self.unit)
        columns = {"reference": endings.where(times.notna(), ""), "reference:ending": endings}
        columns["reference:time"] = as_text(times)
        for column in self.adjust_for:
            stated = self.adjust_for[column] if isinstance(self.adjust_for, dict) else None
            scale, cells = read_adjusting(sheet, column, stated, name)
            columns[f"reference:{scale}:{column}"] = cells
        return Reference(columns, {self.reference.event: endings})

    @property
    def planned_by(self) -> tuple[Sequence[str], Sequence[str]]:
        return ["event", *(["competing"] if self.has_competing else []), "censored"], ()

    def imagine(self, planned: Mapping[str, float]) -> pd.DataFrame:
        """Events come evenly until the horizon, and the other cases are followed beyond it."""
        end, parts = self.horizon or 1, []
        for ending, cases in planned.items():
            steps = (np.arange(cases) + 0.5) / max(cases, 1) + (ending == "censored")
            parts.append(pd.DataFrame({"reference": str(ending), "reference:time": as_text(pd.Series(end * steps))}))
        rows = pd.concat(parts, ignore_index=True)
        return rows.assign(**{"reference:ending": rows["reference"]})

    def strata(self, cases: pd.DataFrame) -> "pd.Series[str]":
        """How follow-up had ended by the horizon. A case that lacks only its time has one too, so that it is missed."""
        endings = cases["reference:ending"].mask(numbers(cases["reference:time"]) > (self.horizon or inf), "censored")
        names = {"event": "event", "competing": "competing event", "censored": "no event"}
        if not self.has_competing:
            del names["competing"]
        codes = pd.Index(list(names)).get_indexer(pd.Index(endings))
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names.values())), cases.index)

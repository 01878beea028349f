"""How the references and answers of a biomarker with levels are read, and which questions it can be asked."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from device.decision import Call, Thresholds
from validation.cohort.rules import spelling
from validation.cohort.sheet import Sheet
from validation.endpoints.endpoint import Endpoint, Labelled
from validation.endpoints.nominal.probabilities import probabilities_of, probability_column, read_probabilities
from validation.endpoints.nominal.spelling import (
    NO_REFERENCE,
    find_level,
    read_called_levels,
    read_reference_levels,
    repeated,
)
from validation.protocol.criteria import Measure, MetricChoice
from validation.protocol.fields import Name
from validation.protocol.text import place_of
from validation.stats.confusion import NO_LEVEL
from validation.stats.estimate import Bools, Floats, Integers, Texts
from validation.stats.levels import likeliest
from validation.wording import listed

MOST_LEVELS = 50
NO_CALLS = (Call.INDETERMINATE.value, Call.NO_RESULT.value)
KAPPA = Measure(range=(-1, 1), form="decimal")
OF_AN_ORDER = {"within_one": Measure(), "linear_kappa": KAPPA, "quadratic_kappa": KAPPA}


class Question(NamedTuple):
    """A metric, of all levels or of the chosen ones against the rest."""

    metric: str
    chosen: Bools | None = None


class Levelled(Endpoint):
    levels: list[Name] = Field(min_length=2, max_length=MOST_LEVELS)
    """Every value that it can have. Those of an ordinal biomarker go from lowest to highest."""

    ordered: ClassVar[bool] = False
    qualifiers: ClassVar[tuple[str, ...]] = ("level",)
    """Those by which a criterion chooses levels to set against the rest."""

    @model_validator(mode="after")
    def _distinct_levels(self) -> Self:
        if twice := repeated(self.levels):
            raise ValueError(f'levels has "{twice[0]}" twice')
        if taken := [level for level in self.levels if spelling(level) in NO_CALLS]:
            raise ValueError(f'"{taken[0]}" stands for a case without a call. Give that level another name')
        return self

    @property
    def every_call(self) -> tuple[str, ...]:
        return (*map(str, self.levels), Call.NO_RESULT.value)

    def numbered(self, cells: "pd.Series[str]") -> Integers:
        """The place of each among the levels, or `NO_LEVEL`."""
        return np.asarray(pd.Index(self.levels, dtype=object).get_indexer(pd.Index(cells, dtype=object)), np.int64)

    def read_calls(self, sheet: Sheet, column: str) -> "pd.Series[str]":
        return read_called_levels(sheet, column, self.levels)

    def read_scores(self, sheet: Sheet, columns: list[str]) -> Mapping[str, "pd.Series[float]"]:
        given = read_probabilities(sheet, columns, self.levels)
        answers = {
            "score": self.summary(given),
            **dict(zip(map(probability_column, self.levels), given.T, strict=True)),
        }
        return {answer: pd.Series(cells, sheet.frame.index) for answer, cells in answers.items()}

    def summary(self, probabilities: Floats) -> Floats:
        """The one score that stands for a case's probabilities in tables and figures."""
        return np.asarray(probabilities.max(axis=1))

    def levels_of_scores(self, scores: Floats) -> Integers:
        """For a device that gave no probabilities."""
        return np.full(len(scores), NO_LEVEL)

    def decide(self, answers: pd.DataFrame, thresholds: Thresholds) -> Texts:
        given = probabilities_of(answers, self.levels)
        called = self.levels_of_scores(answers["score"].to_numpy(float)) if given is None else likeliest(given)
        return np.array(self.every_call)[called]  # NO_LEVEL takes the last, which is no result

    def chosen(self, qualifier: str, level: str) -> Bools:
        place, places = self.levels.index(find_level(level, self.levels) or ""), np.arange(len(self.levels))
        return places >= place if qualifier == "from_level" else places == place

    def question(self, criterion: MetricChoice) -> Question:
        return Question(criterion.metric, *(self.chosen(*pair) for pair in criterion.qualifiers.items()))

    def criterion_problems(self, criterion: MetricChoice, has_scores: bool) -> Iterator[str]:
        if problems := list(super().criterion_problems(criterion, has_scores)):
            yield from problems
        elif len(criterion.qualifiers) > 1:
            yield f"{place_of(criterion.metric)}give level or from_level, and not both."
        elif level := criterion.level or criterion.from_level:
            if not find_level(level, self.levels):
                name = criterion.biomarker
                yield f'{place_of(level)}"{level}" is not a level of {name}. They are {listed(self.levels, 12)}.'
            elif criterion.from_level and self.chosen("from_level", level).all():
                yield f'{place_of(level)}"{level}" is the lowest level, so from it up every case would be positive.'


class Nominal(Levelled):
    type: Literal["nominal"]
    """One of several levels that have no order, such as tumour types."""


class LevelledBiomarker(Levelled, Labelled):
    values: dict[str, Name] = {}
    """The level that a raw value of the reference stands for, or `none`. Other values are read as usual."""

    @model_validator(mode="after")
    def _values_are_levels(self) -> Self:
        for raw, meant in self.values.items():
            if meant != NO_REFERENCE and not find_level(meant, self.levels):
                raise ValueError(f'values maps "{raw}" to "{meant}", which is neither a level nor {NO_REFERENCE}')
        for raw in repeated(list(self.values)):
            if len({meant for other, meant in self.values.items() if spelling(other) == raw}) > 1:
                raise ValueError(f'values gives "{raw}" two meanings')
        return self

    @property
    def measures(self) -> Mapping[str, Measure]:
        some, errors = self.qualifiers, Measure("lower")
        return {
            "trr": Measure(),
            "accuracy": Measure(takes=some),
            "balanced_accuracy": Measure(),
            "kappa": Measure(range=(-1, 1), form="decimal", takes=some),
            **(OF_AN_ORDER | {"overgrading": errors, "undergrading": errors} if self.ordered else {}),
            **dict.fromkeys(["sensitivity", "specificity", "ppv", "npv"], Measure(needs=some)),
            **dict.fromkeys(["false_negative_rate", "false_positive_rate"], Measure("lower", needs=some)),
            "auc": Measure(form="decimal", of_scores=True, needs=some),
        }

    @property
    def overall(self) -> list[str]:
        """The metrics of all levels together."""
        return [metric for metric, measure in self.measures.items() if not measure.needs]

    def read_labels(self, name: str, sheet: Sheet, column: str, whole: Sheet) -> "pd.Series[str]":
        return read_reference_levels(sheet, column, name, self.levels, self.values)

    def strata(self, cases: pd.DataFrame) -> "pd.Series[str]":
        levels = pd.Index([str(level) for level in self.levels])
        return pd.Series(pd.Categorical.from_codes(self.numbered(cases["reference"]), levels), cases.index)

"""What every endpoint gives, whatever the kind of study."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from device.decision import Call, Thresholds
from device.errors import InputError, gather
from device.schema import Frozen
from validation.analysis.flow import Flow, trace
from validation.analysis.panel import consensus, panel_agreement
from validation.cohort.cases import SETS
from validation.cohort.reference import Reference
from validation.cohort.rules import spelling
from validation.cohort.sheet import Sheet
from validation.cohort.specimens import read_score
from validation.cohort.split import Sizes, share_of
from validation.protocol.criteria import Measure, MetricChoice
from validation.protocol.fields import Name, Several, Statement
from validation.protocol.panel import Panel
from validation.protocol.tables import Table
from validation.protocol.text import place_of
from validation.record.tables import numbers
from validation.stats.estimate import Floats, Texts
from validation.wording import did_you_mean, listed

NEED_THE_TRUTH = ("ppv", "npv", "lr_positive", "lr_negative")


@dataclass(frozen=True)
class OwnRule:
    """The decision rule that a device brings along for one biomarker. A table brings none."""

    thresholds: Thresholds
    negative_only: bool = False


class Endpoint(Frozen):
    """A biomarker as a protocol states it, with what its type knows about a device's answers.

    In a table of cases, an answer is a `score`, which may be empty, and a `call`. That is `no_result` where the device
    gave no answer, and empty where the type has no calls.
    """

    type: str
    uses_thresholds: ClassVar[bool] = False
    """It calls scores by a pair of thresholds, which a bundle may bring, a protocol state or a study fit."""
    calls_the_reference: ClassVar[bool] = True
    """A call is right where it equals the reference. A category of risk is neither right nor wrong."""

    @property
    @abstractmethod
    def measures(self) -> Mapping[str, Measure]:
        """The metrics that a criterion may name."""

    @abstractmethod
    def decide(self, answers: pd.DataFrame, thresholds: Thresholds) -> Texts:
        """The call for each row of what `read_scores` gave."""

    @property
    def stated_thresholds(self) -> Thresholds | None:
        return None

    def calling_at(self, thresholds: Thresholds) -> Self:
        """As if the protocol stated these, for a type that `uses_thresholds`."""
        return self

    @property
    def every_call(self) -> tuple[str, ...]:
        """In the order of a table of calls. Empty for a type whose answers are not classes."""
        return ()

    def read_scores(self, sheet: Sheet, columns: list[str]) -> Mapping[str, "pd.Series[float]"]:
        """`score`, and any further numbers that `decide` needs, such as a probability for each level."""
        return read_score(sheet, columns)

    def read_calls(self, sheet: Sheet, column: str) -> "pd.Series[str]":
        """One of `every_call` for each row."""
        raise InputError(f"{place_of(column)}a {self.type} biomarker takes scores, and not calls.")

    def read_mapped_calls(self, sheet: Sheet, column: str, values: Mapping[str, str] | None) -> "pd.Series[str]":
        """`values` gives the call that some of the raw values stand for."""
        meanings, cells = {spelling(raw): str(call) for raw, call in (values or {}).items()}, sheet[column]
        mapped = cells.map({cell: meanings.get(spelling(cell), cell) for cell in cells.unique()})
        return self.read_calls(replace(sheet, frame=mapped.to_frame()), column)

    def criterion_problems(self, criterion: MetricChoice, has_scores: bool) -> Iterator[str]:
        """Each opens with its `place_of`."""
        name, metric = criterion.biomarker, criterion.metric
        if metric not in self.measures:
            others = f"{did_you_mean(metric, self.measures)} It has {listed(self.measures, 30)}."
            yield f'{place_of(metric)}{name} has no metric "{metric}".{others}'
        elif self.measures[metric].of_scores and not has_scores:
            yield f"{place_of(metric)}{metric} needs scores, and the device gives only calls."
        else:
            yield from self.measures[metric].problems(criterion)


class Referenced(Endpoint):
    """An endpoint in a study that has a reference for each case."""

    reference_method: Statement | None = None
    """How the reference was found."""
    reference_set_by: Statement | None = None
    """Who set the reference, and their qualifications."""
    gold_standard: bool = True
    """If false, the report speaks of percent agreement instead of sensitivity, specificity and accuracy. It gives
    predictive values and likelihood ratios only if a criterion is on a predictive value."""

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """Those of the case table that it reads."""

    @abstractmethod
    def read_reference(self, name: str, sheet: Sheet, whole: Sheet) -> Reference:
        """`whole` is the table before rules left rows out."""

    @abstractmethod
    def strata(self, cases: pd.DataFrame) -> "pd.Series[str]":
        """The class within which a split draws each case, as a categorical series. Missing without a reference."""

    @property
    @abstractmethod
    def planned_by(self) -> tuple[Sequence[str], Sequence[str]]:
        """The keys of its `planned_cases`: those that count cases, and any others."""

    @abstractmethod
    def imagine(self, planned: Mapping[str, float]) -> pd.DataFrame:
        """The references of a test set as it is planned."""

    def reported(self, name: str, metrics: Iterable[str], criteria: Iterable[MetricChoice]) -> list[str]:
        """Those to show. FDA's guidance of 2007 has no predictive value or likelihood ratio without a gold standard."""
        judged = {each.metric for each in criteria if each.biomarker == name}
        hidden = set() if self.gold_standard else set(NEED_THE_TRUTH) - judged
        return [key for key in metrics if key.partition(":")[0] not in hidden]

    def draw(self, pool: Sizes, share: Decimal) -> Sizes:
        return share_of(pool, share)

    def flow(self, cases: pd.DataFrame, table: Table, sets: Sequence[str] = SETS) -> Flow:
        return trace(cases, self.strata(cases), table, sets)


class Labelled(Referenced):
    """An endpoint whose reference is one value in one column."""

    reference: Several[Name] | None = None
    """The column of the reference. Of several, the first conclusive one counts."""
    panel: Panel | None = None
    """In place of `reference`: the majority or the median of several pathologists' columns."""
    secondary_references: dict[Name, Several[Name]] = {}
    """Other references by name. A clinical study reports each against the same answers."""
    exclude_disagreeing: list[Name] | None = Field(None, min_length=2, max_length=2)
    """Two label columns. Cases where they conclusively differ are left out. A clinical study also reports them kept."""

    ordered: ClassVar[bool] = False
    """Its values run from low to high, so they have a median, and one can be nearer to the reference than another."""
    needs_reference: ClassVar[bool] = True

    @model_validator(mode="after")
    def _one_reference(self) -> Self:
        if self.reference and self.panel:
            raise ValueError("give either reference or panel")
        if self.needs_reference and not (self.reference or self.panel):
            raise ValueError('"reference" is required, or a panel in its place')
        if self.panel and not (self.ordered if self.panel.by == "median" else self.classes):
            raise ValueError(f"a panel cannot decide a {self.type} biomarker by {self.panel.by}. Change `by`")
        return self

    @property
    def classes(self) -> list[str]:
        """What a reference can be, in order. Empty for a measurement."""
        return [call for call in self.every_call if call not in (Call.INDETERMINATE, Call.NO_RESULT)]

    @property
    def planned_by(self) -> tuple[Sequence[str], Sequence[str]]:
        return (self.classes, ()) if self.classes else (["cases"], ["lowest", "highest"])

    def imagine(self, planned: Mapping[str, float]) -> pd.DataFrame:
        """Measurements are spread evenly."""
        if self.classes:
            return pd.DataFrame({"reference": np.repeat(self.classes, [int(planned[name]) for name in self.classes])})
        spread = np.linspace(planned["lowest"], planned["highest"], int(planned["cases"]))
        return pd.DataFrame({"reference": list(map(repr, spread.tolist()))})

    def as_numbers(self, labels: "pd.Series[str]") -> Floats:
        """Each label's place among the classes, or the measurement itself. NaN where it is neither."""
        if not self.classes:
            return numbers(labels)
        places = pd.Index(self.classes).get_indexer(pd.Index(labels))
        return np.where(places < 0, np.nan, places)

    @abstractmethod
    def read_labels(self, name: str, sheet: Sheet, column: str, whole: Sheet) -> "pd.Series[str]":
        """Each cell in the one spelling that the record uses, or empty where it is inconclusive."""

    @property
    def columns(self) -> list[str]:
        secondary = [column for columns in self.secondary_references.values() for column in columns]
        return list(dict.fromkeys([*self.reference_columns, *secondary, *(self.exclude_disagreeing or [])]))

    @property
    def reference_columns(self) -> list[str]:
        return self.panel.every_column if self.panel else self.reference or []

    def read_reference(self, name: str, sheet: Sheet, whole: Sheet) -> Reference:
        labels = gather((column, partial(self.read_labels, name, sheet, column, whole)) for column in self.columns)
        named = {f"reference:{label}": columns for label, columns in self.secondary_references.items()}
        references = {
            key: _first_conclusive(labels[column] for column in columns)
            for key, columns in {"reference": self.reference_columns, **named}.items()
        }
        if self.panel:
            references["reference"] = self._decided(self.panel, labels)
            references |= {f"panel:{column}": labels[column] for column in self.panel.every_column}
        if not self.exclude_disagreeing:
            return Reference(references, labels)
        first, second = (labels[column] for column in self.exclude_disagreeing)
        disputed = (first != second) & (first != "") & (second != "")
        return Reference(references, labels, disputed, self.exclude_disagreeing)

    def _decided(self, panel: Panel, labels: Mapping[str, "pd.Series[str]"]) -> "pd.Series[str]":
        classes, reads = self.classes, np.array([self.as_numbers(labels[column]) for column in panel.columns])
        found = pd.Series(consensus(panel, reads, len(classes)), labels[panel.columns[0]].index)
        decided = found.map(lambda value: classes[int(value)] if classes else f"{value:.15g}", na_action="ignore")
        return decided.astype(object).where(found.notna(), labels[panel.adjudicator] if panel.adjudicator else "")

    def flow(self, cases: pd.DataFrame, table: Table, sets: Sequence[str] = SETS) -> Flow:
        flow, included = super().flow(cases, table, sets), cases[cases["exclusion"] != "rule"]
        if not self.panel:
            return flow
        reads = np.array([self.as_numbers(included[f"panel:{column}"]) for column in self.panel.columns])
        found = panel_agreement(self.panel, reads, self.as_numbers(included["reference"]), len(self.classes))
        return flow.model_copy(update={"panel": found})


def _first_conclusive(columns: Iterable["pd.Series[str]"]) -> "pd.Series[str]":
    labels, *others = columns
    for other in others:
        labels = labels.where(labels != "", other)
    return labels


def flows_of(biomarkers: Mapping[str, Referenced], cases: pd.DataFrame, table: Table) -> dict[str, Flow]:
    return {name: biomarker.flow(cases[cases["biomarker"] == name], table) for name, biomarker in biomarkers.items()}


def mapping_problems(section: str, values: Mapping[str, str] | None) -> Iterator[str]:
    meanings: dict[str, str] = {}
    for raw, call in (values or {}).items():
        if meanings.setdefault(spelling(raw), call) != call:
            yield f'{place_of(call)}{section}.values gives "{raw}" two meanings.'


def metric_problems(
    criteria: Iterable[MetricChoice], biomarkers: Mapping[str, Endpoint], has_scores: bool = True
) -> Iterator[str]:
    for criterion in criteria:
        if biomarker := biomarkers.get(criterion.biomarker):
            yield from biomarker.criterion_problems(criterion, has_scores)

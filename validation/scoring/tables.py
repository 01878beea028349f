"""What the sources share that read a model's answers from a table."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from device.decision import Call, Thresholds
from device.ids import loose
from device.provenance import Use
from validation.cohort.header import folded
from validation.cohort.inputs import Inputs
from validation.cohort.matching import file_key, named_by
from validation.cohort.specimens import Reader, answer_column, read_answers
from validation.cohort.training_ids import read_training_ids
from validation.endpoints.endpoint import Endpoint, Referenced
from validation.findings import Finding, finding
from validation.protocol.criteria import unknown_name
from validation.protocol.fields import Name
from validation.protocol.tables import AnswerTable, CaseTable, Table
from validation.protocol.text import place_of
from validation.record.devices import Tested
from validation.scoring.source import NOT_LISTED, Source
from validation.scoring.stated import StatedDevice


class TabledDevice(StatedDevice):
    name: Name
    """The model's name."""
    version: Name
    """The model's version."""

    @property
    @abstractmethod
    def table(self) -> AnswerTable: ...

    @property
    def pool(self) -> str | None:
        """How a case's slides are combined, if one is not picked."""
        return None

    @abstractmethod
    def reader(self, biomarker: Endpoint) -> Reader: ...

    def open(self, biomarkers: Mapping[str, Endpoint], inputs: Inputs, columns: Iterable[str] = ()) -> "TableSource":
        trained_on = self.table.trained_on
        cases, sites = (read_training_ids(ids or [], inputs) for ids in (trained_on.cases, trained_on.sites))
        readers = {name: self.reader(biomarker) for name, biomarker in biomarkers.items()}
        return TableSource(self, read_answers(self.table, readers, inputs, columns), biomarkers, cases, sites, {})

    def problems(self, biomarkers: Mapping[str, Endpoint], cases: CaseTable | None) -> Iterator[str]:
        table, sites = self.table, self.table.trained_on.sites
        for name in biomarkers:
            yield from unknown_name(name, f"among the {self.source[:-1]} columns of {self.name}", table.columns)
        if cases and cases.file == table.file and cases.sheet == table.sheet:
            for name, biomarker in biomarkers.items():
                references = biomarker.columns if isinstance(biomarker, Referenced) else []
                answers = table.columns_of(name) if name in table.columns else []
                for column in set(map(folded, references)).intersection(map(folded, answers)):
                    yield f'{place_of(name)}the column "{column}" is both the reference and the answer.'
        if cases is None:
            if self.pool or not table.slide:
                yield f"{place_of(table.id)}each scan counts by itself: name its column as `slide`, and do not pool."
        elif sites and not cases.site:
            yield f"{place_of(sites[0])}training sites can be checked only if cases.site names a column."

    def findings(self, tested: Tested) -> Iterator[Finding]:
        yield from super().findings(tested)
        if self.pool:
            yield finding("slides-pooled", role=tested.role, pool=self.pool)
        yield finding("answers-unobserved", role=tested.role)


@dataclass(frozen=True)
class TableSource(Source):
    device: TabledDevice
    biomarkers: Mapping[str, Endpoint]
    trained_cases: list[str]
    trained_sites: list[str]
    given: Mapping[str, Thresholds]

    @property
    def identity(self) -> Tested:
        return Tested(name=str(self.device.name), version=str(self.device.version), known="unobserved")

    def thresholds(self, biomarker: str) -> Thresholds:
        return self.given.get(biomarker, Thresholds())

    def with_thresholds(self, thresholds: Mapping[str, Thresholds], fitted_on: pd.DataFrame | None, out: Path) -> Self:
        return replace(self, given={**self.given, **thresholds})

    def score(self, cases: pd.DataFrame, scheduler: str | None = None) -> pd.DataFrame:
        found = self._look_up(cases)
        parts = [self._answers(name, found[cases["biomarker"] == name]) for name in self.biomarkers]
        answers = pd.concat(parts).reindex(cases.index)
        slides = "" if self.device.pool else cases["slide"]
        return cases.assign(**{str(column): cells for column, cells in answers.items()}, slide=slides)

    def expect(self, cases: pd.DataFrame) -> None:
        """The table is all there is, and it has been read."""

    def _answers(self, name: str, found: pd.DataFrame) -> pd.DataFrame:
        answers = pd.DataFrame({answer: found[answer_column(answer, name)] for answer in self.specimens.answers[name]})
        if "call" in answers:
            calls = answers["call"].fillna(Call.NO_RESULT.value)
        else:
            calls = pd.Series(self.biomarkers[name].decide(answers, self.thresholds(name)), answers.index, object)
        reasons = found["listed"].isna().map({True: NOT_LISTED, False: "no_score" if "score" in answers else "no_call"})
        return answers.assign(
            score=answers.get("score", float("nan")), call=calls, no_result=reasons.where(calls == Call.NO_RESULT, "")
        )

    def _look_up(self, cases: pd.DataFrame) -> pd.DataFrame:
        frame, keys = self.specimens.frame, ["case_id", "slide"]
        if self.device.pool:
            keys, answers = ["case_id"], self.specimens.answers
            columns = [answer_column(answer, name) for name in answers for answer in answers[name]]
            frame = frame.groupby("case_id")[columns].agg(self.device.pool).reset_index()
        found = cases[keys].merge(frame.assign(listed=True), how="left", on=keys, validate="many_to_one")
        return found.set_axis(cases.index)

    def _covers(self, cases: pd.DataFrame) -> "pd.Series[bool]":
        """A failure that a table of calls reports is the device's, and is never left out."""
        reasons = self.score(cases)["no_result"]
        return (reasons == "") | (reasons == "no_call")

    def _represented(self, slides: "pd.Series[str]") -> "pd.Series[bool]":
        return slides.notna() if self.device.pool else super()._represented(slides)

    def declared_among(self, test: pd.DataFrame, other: Source) -> list[str]:
        return self._trained(test["case_id"], other.specimens.frame)

    def _trained(self, cases: Iterable[str], slides: pd.DataFrame) -> list[str]:
        """Those of these cases that the training list names, by their own id or by that of one of their slides."""
        if not self.trained_cases:
            return []
        ids, files = set(cases), set(map(file_key, self.trained_cases))
        own = slides[(slides["slide"] != "") & ~slides["slide"].duplicated(keep=False)]  # A1 is anybody's slide
        by_slide = own["case_id"][own["slide"].map(file_key).isin(files).astype(bool)]
        return sorted(ids & set(by_slide) | set(named_by(self.trained_cases, ids)))

    def _lists(self, biomarkers: Collection[str]) -> Mapping[str, object]:
        named = self.device.table.trained_on.cases
        return {
            "training_list": named.file.name if isinstance(named, Table) else "protocol" if named else None,
            "training_cases": len(set(self.trained_cases)),
            "training_sites": len(set(self.trained_sites)),
        }

    def _uses(self, biomarker: str, cases: pd.DataFrame) -> Iterable[Use]:
        known_sites = set(map(loose, self.trained_sites))
        declared = {"cases": self.trained_cases, "sites": self.trained_sites}
        use = {
            "component": "network",
            "cases": self._trained(cases["case_id"], self.specimens.frame),
            "sites": [site for site in cases["site"].unique() if loose(site) in known_sites],
            "slides": (),
            "undeclared": [kind for kind, names in declared.items() if not names],
        }
        return [Use.model_validate(use)]

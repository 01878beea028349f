"""A model known only by its scores."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from device.decision import Thresholds
from device.provenance import Use, loose
from validation.cohort.inputs import Inputs
from validation.cohort.matching import named_by
from validation.cohort.specimens import read_scores
from validation.cohort.training_ids import read_training_ids
from validation.protocol.device import Device
from validation.protocol.tables import ScoreTable
from validation.record.devices import Tested
from validation.scoring.source import NOT_LISTED, Source


@dataclass(frozen=True)
class TableSource(Source):
    table: ScoreTable
    trained_cases: list[str]
    trained_sites: list[str]
    given: Mapping[str, Thresholds]

    @classmethod
    def open(cls, device: Device, biomarkers: Collection[str], inputs: Inputs, columns: Iterable[str] = ()) -> Self:
        assert device.scores
        table = device.scores
        cases = read_training_ids(table.trained_on.cases or [], inputs)
        sites = read_training_ids(table.trained_on.sites or [], inputs)
        return cls(device, read_scores(table, biomarkers, inputs, columns), table, cases, sites, {})

    @property
    def identity(self) -> Tested:
        return Tested(name=str(self.device.name), version=str(self.device.version))

    def thresholds(self, biomarker: str) -> Thresholds:
        return self.given.get(biomarker, Thresholds())

    def with_thresholds(self, thresholds: Mapping[str, Thresholds], fitted_on: pd.DataFrame | None, out: Path) -> Self:
        return replace(self, given={**self.given, **thresholds})

    def score(self, cases: pd.DataFrame, scheduler: str | None = None) -> pd.DataFrame:
        found = self._look_up(cases)
        scores, calls = np.full(len(cases), np.nan), np.full(len(cases), "", dtype=object)
        for name, rows in cases.groupby("biomarker").indices.items():
            scores[rows] = found[f"score:{name}"].to_numpy()[rows]
            calls[rows] = self.thresholds(str(name)).calls(scores[rows])
        reasons = np.select([found["listed"].isna(), np.isnan(scores)], [NOT_LISTED, "no score"], "")
        slides = "" if self.table.pool else cases["slide"]
        return cases.assign(score=scores, call=calls, no_result=reasons, slide=slides)

    def expect(self, cases: pd.DataFrame) -> None:
        """The table is all there is, and it has been read."""

    def _look_up(self, cases: pd.DataFrame) -> pd.DataFrame:
        frame, keys = self.specimens.frame, ["case_id", "slide"]
        if self.table.pool:
            keys = ["case_id"]
            frame = frame.filter(regex="^score:").groupby(frame["case_id"]).agg(self.table.pool).reset_index()
        return cases[keys].merge(frame.assign(listed=True), how="left", on=keys, validate="many_to_one")

    def _covers(self, cases: pd.DataFrame) -> "pd.Series[bool]":
        return self.score(cases)["score"].notna()

    def _uses(self, biomarker: str, cases: pd.DataFrame) -> Iterable[Use]:
        known_sites = set(map(loose, self.trained_sites))
        declared = {"cases": self.trained_cases, "sites": self.trained_sites}
        use = {
            "component": "network",
            "cases": named_by(self.trained_cases, cases["case_id"].unique()),
            "sites": [site for site in cases["site"].unique() if loose(site) in known_sites],
            "slides": (),
            "undeclared": [kind for kind, names in declared.items() if not names],
        }
        return [Use.model_validate(use)]

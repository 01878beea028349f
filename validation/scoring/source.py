"""What a study asks of the model under test, wherever its answers come from."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from device.decision import Thresholds
from device.errors import InputError
from device.provenance import Development, Use
from validation.cohort.cases import exclude, tally_rows
from validation.cohort.matching import require_match
from validation.cohort.specimens import Specimens
from validation.endpoints.endpoint import OwnRule
from validation.findings import Stop, finding
from validation.record.devices import OperatingPoint, Tested
from validation.record.workspace import Workspace
from validation.scoring.independence import check_independence
from validation.scoring.stated import StatedDevice
from validation.wording import listed

NOT_LISTED = "not_listed"


@dataclass(frozen=True)
class Source(ABC):
    device: StatedDevice
    specimens: Specimens

    @property
    @abstractmethod
    def identity(self) -> Tested: ...

    @abstractmethod
    def thresholds(self, biomarker: str) -> Thresholds:
        """Those that `score` calls with. A score table calls nobody until it is given some."""

    @abstractmethod
    def with_thresholds(self, thresholds: Mapping[str, Thresholds], fitted_on: pd.DataFrame | None, out: Path) -> Self:
        """The same model with these thresholds. A bundle whose thresholds change writes a child at `out`."""

    @abstractmethod
    def score(self, cases: pd.DataFrame, scheduler: str | None = None) -> pd.DataFrame:
        """Rows with `case_id, biomarker, slide`, given `score`, `call` and `no_result`, the key of the reason."""

    @abstractmethod
    def expect(self, cases: pd.DataFrame) -> None:
        """Note the files that these rows need as inputs. One that is missing is an error."""

    @abstractmethod
    def _covers(self, cases: pd.DataFrame) -> "pd.Series[bool]":
        """Which rows have something to score, before any slide is opened."""

    @abstractmethod
    def _uses(self, biomarker: str, cases: pd.DataFrame) -> Iterable[Use]: ...

    @abstractmethod
    def _lists(self, biomarkers: Collection[str]) -> Mapping[str, object]:
        """The fields of `Tested` that describe its training lists."""

    @abstractmethod
    def developed_on(self) -> Development:
        """What its networks are declared to have been developed on."""

    def fingerprint(self) -> str:
        """The same for one candidate whenever it is tried, and for no other."""
        return self.identity.digest or self.identity.model_dump_json(include={"name", "version"})

    def require_thresholds(self, biomarkers: Iterable[str]) -> None:
        """A model that calls nobody would agree with itself under any condition."""
        if self.device.keeps_thresholds and self.device.has_scores:
            silent = [name for name in biomarkers if self.thresholds(name) == Thresholds()]
            if silent:
                raise InputError(
                    f"{self.identity.name} has no thresholds for {listed(silent)}, so it makes no calls.",
                    "Study the bundle that a fit or a clinical study leaves in its record.",
                )

    def trained_on(self, cases: pd.DataFrame) -> pd.DataFrame:
        """`biomarker, case_id` for those of these rows that a network was developed on."""
        found = [
            (name, case)
            for name, rows in cases.groupby("biomarker", sort=False)
            for use in self._uses(str(name), rows.assign(slide_hash=None))
            for case in (use.cases if use.component == "network" else ())
        ]
        return pd.DataFrame(sorted(set(found)), columns=["biomarker", "case_id"])

    def declared_among(self, test: pd.DataFrame, other: "Source") -> list[str]:
        """The cases that its protocol declares as training data, among those of the same model in another study."""
        return []

    def after_scoring(self, tested: Tested) -> Tested:
        """With what was learnt about the model as it worked."""
        return tested

    def rule(self, biomarker: str) -> OwnRule:
        return OwnRule(self.thresholds(biomarker))

    def operating_points(self, biomarkers: Iterable[str], role: str = "device") -> list[OperatingPoint]:
        return [OperatingPoint(role=role, biomarker=name, **dict(self.thresholds(name))) for name in biomarkers]

    def exhibits(self, scored: pd.DataFrame, seed: int, workspace: Workspace) -> dict[str, pd.DataFrame]:
        """Further tables for the record, about how these rows were scored."""
        return {}

    def _represented(self, slides: "pd.Series[str]") -> "pd.Series[bool]":
        """Which rows of its table count for their case, given the slide that was chosen for each."""
        return slides == self.specimens.frame["slide"]

    def assign(self, cases: pd.DataFrame, case_file: Path, seed: int) -> pd.DataFrame:
        """A cohort's cases with each one's `slide`, and with `exclude_unscored` applied."""
        table = self.device.table
        if column := self.specimens.readers:
            raise Stop(finding("rows-are-reads", file=table.file, column=column))
        require_match(set(cases["case_id"].tolist()), case_file, self.specimens.cases, table.file)
        cases = cases.assign(slide=self.specimens.chosen(cases["case_id"], seed))
        return exclude(cases, self.leaves_out(cases), "unscored", "not scored")

    def leaves_out(self, cases: pd.DataFrame) -> "pd.Series[bool]":
        """The rows that `exclude_unscored` applies to, whether or not another reason came first."""
        return ~self._covers(cases) if self.device.table.exclude_unscored else pd.Series(False, cases.index)

    def verified(self, test: pd.DataFrame, role: str = "device") -> Tested:
        """The model's identity, with what is known of its independence from these cases. Leakage is an error."""
        uses = {str(name): list(self._uses(str(name), cases)) for name, cases in test.groupby("biomarker", sort=False)}
        return check_independence(
            self.identity.described_as(self.device.described).model_copy(update={"role": role, **self._lists(uses)}),
            uses,
            test,
            self.device.accept_shared_sites is not None,
        )

    def rows(self, cases: pd.DataFrame) -> pd.DataFrame:
        """What became of the rows of the device's table."""
        slides = self.specimens.slide_of_case(cases)
        known, used = int(slides.notna().sum()), int(self._represented(slides).sum())
        outcomes = {"unknown_case": len(slides) - known, "used": used, "further_slide": known - used}
        table = "slides" if self.device.reads_slides else self.device.source
        return tally_rows(table, Counter(outcomes) + Counter(self.specimens.left_out))

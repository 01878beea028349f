"""The model under test."""

from collections.abc import Iterable, Iterator
from typing import Literal, Self

from pydantic import model_validator

from device.schema import Frozen, LocalPath
from validation.protocol.criteria import unknown_name
from validation.protocol.fields import Name, Statement
from validation.protocol.tables import CaseTable, ScoreTable, SlideTable
from validation.protocol.text import place_of


class Device(Frozen):
    """Either `name`, `version` and `scores`, or `bundle` and `slides`."""

    name: Name | None = None
    """The model's name. A bundle has its own."""
    version: Name | None = None
    """The model's version. A bundle has its own."""
    scores: ScoreTable | None = None
    """Scores that were computed elsewhere."""
    bundle: LocalPath | None = None
    """A frozen bundle, which then scores the slides."""
    slides: SlideTable | None = None
    """The slides for the bundle to score."""
    precision: Literal["full", "fast"] = "full"
    """`fast` scores as `predict` does by default, in reduced precision where bundle and hardware allow."""
    accept_shared_sites: Statement | None = None
    """A reason to test on labs that also gave training data. Without one, such a study is refused."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = {key for key in ("name", "version", "scores", "bundle", "slides") if getattr(self, key)}
        if given not in ({"name", "version", "scores"}, {"bundle", "slides"}):
            raise ValueError("give either name, version and scores, or bundle and slides")
        return self

    @property
    def table(self) -> ScoreTable | SlideTable:
        table = self.scores or self.slides
        assert table
        return table

    def problems(self, biomarkers: Iterable[str], cases: CaseTable) -> Iterator[str]:
        if self.scores:
            for name in biomarkers:
                yield from unknown_name(name, f"among the score columns of {self.name}", self.scores.columns)
            if (sites := self.scores.trained_on.sites) and not cases.site:
                yield f"{place_of(sites[0])}training sites can be checked only if cases.site names a column."

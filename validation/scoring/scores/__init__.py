"""`device: {scores}`: a model known only by the scores that it gave elsewhere."""

from typing import ClassVar

from validation.cohort.specimens import Reader
from validation.endpoints.endpoint import Endpoint
from validation.protocol.tables import ScoreTable
from validation.scoring.tables import TabledDevice


class ScoresDevice(TabledDevice):
    scores: ScoreTable
    """Scores that were computed elsewhere."""

    source: ClassVar[str] = "scores"

    @property
    def table(self) -> ScoreTable:
        return self.scores

    @property
    def pool(self) -> str | None:
        return self.scores.pool

    def reader(self, biomarker: Endpoint) -> Reader:
        return biomarker.read_scores


DEVICE = ScoresDevice

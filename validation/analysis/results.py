"""What the results of every kind of study have."""

from typing import Any, Literal

from pydantic import model_validator

from device.schema import Frozen
from validation.analysis.criteria import Judgement
from validation.record.devices import Tested


class Results(Frozen):
    """The content of `results.json`. It holds no time and no path, so the same inputs give the same bytes."""

    kind: str
    protocol: str
    """The protocol's id."""
    verdict: Literal["pass", "fail"] = "fail"
    """Never set by a study: it follows from `criteria` and `failures`."""
    criteria: list[Judgement]
    failures: list[str] = []
    """Whatever fails the study besides an unmet criterion."""
    caveats: list[str] = []
    """Whatever weakens the verdict. Page one lists them."""
    limitations: list[str] = []
    """What follows from this run's data, for the end of the report."""
    devices: list[Tested] = []
    synthetic: bool = False
    cases_sha256: str | None = None
    """Ties these results to the `cases.csv` that they came from. Set when the record is written."""

    @model_validator(mode="before")
    @classmethod
    def _reach_verdict(cls, fields: dict[str, Any]) -> dict[str, Any]:
        criteria = [Judgement.model_validate(line) for line in fields.get("criteria", [])]
        passed = criteria and all(line.passed for line in criteria) and not fields.get("failures")
        return fields | {"verdict": "pass" if passed else "fail"}

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

"""Everything that the report of a suite shows."""

from pydantic import computed_field

from device.schema import Frozen
from validation.analysis.criteria import Judgement
from validation.analysis.results import Results
from validation.record.manifest import Verdict


class Trace(Frozen):
    """A row of the traceability matrix."""

    id: str
    evidence: list[tuple[str, Judgement]]
    """Member and criterion."""
    unmet: list[str]
    """The cited criteria that were not met."""
    unsound: list[str]
    """The cited members that fail for another reason. A criterion that is met on too few cases shows nothing."""
    passed: bool


class MemberResults(Results):
    """What every kind of results has. The rest is in the member's own record."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return super().verdict


class SuiteResults(Results):
    members: dict[str, MemberResults]
    cases: dict[str, int]
    """How many each member tested."""
    requirements: list[Trace]
    untraced: list[str]
    """Criteria that no requirement cites. They count all the same."""

"""The ways in which a table says that there is no definite answer."""

from device.decision import Call
from validation.cohort.cells import is_missing
from validation.cohort.rules import spelling

INCONCLUSIVE = {"equivocal", "indeterminate", "inconclusive", "borderline"}
_DECLINED = {*INCONCLUSIVE, "uncertain", "undetermined", "abstain", "deferred", "grey zone", "gray zone"}
_FAILED = {"no result", "failed", "fail", "failure", "error", "invalid", "rejected", "qc fail", "qc failed"}


def undecided(cell: str) -> str | None:
    """`indeterminate` where a device declined, `no_result` where it failed, and None for any other cell."""
    words = spelling(cell).strip("[]").replace("_", " ").replace("-", " ")
    if words in _DECLINED:
        return Call.INDETERMINATE.value
    return Call.NO_RESULT.value if words in _FAILED or is_missing(cell) else None

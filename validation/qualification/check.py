"""A known answer, and what the installed copy gives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from device.schema import Frozen


class CheckResult(Frozen):
    what: str
    source: str
    """Where the expected values come from."""
    expected: list[float | str]
    found: list[float | str]
    tolerance: float
    passed: bool


@dataclass(frozen=True)
class Check:
    what: str
    source: str
    expected: Sequence[float | str]
    attempt: Callable[[], Sequence[Any]]
    tolerance: float = 0

    def run(self) -> CheckResult:
        try:
            found = [_plain(value) for value in self.attempt()]
        except Exception as error:  # a broken installation fails in any way at all
            found = [f"{type(error).__name__}: {error}"]
        passed = len(found) == len(self.expected) and all(map(self._agree, self.expected, found))
        return CheckResult(
            what=self.what,
            source=self.source,
            expected=list(self.expected),
            found=found,
            tolerance=self.tolerance,
            passed=passed,
        )

    def _agree(self, expected: float | str, found: float | str) -> bool:
        if isinstance(expected, str) or isinstance(found, str):
            return expected == found
        return abs(expected - found) <= self.tolerance


def _plain(value: Any) -> float | str:
    return str(value) if value is None or isinstance(value, str) or not math.isfinite(value) else float(value)

"""Which subgroups get a row in a figure. The tables have them all."""

from collections import Counter
from collections.abc import Mapping

FEWEST_CASES = 5
"""The interval of fewer spans most of the axis, and says nothing."""
MOST_GROUPS = 30
"""What fits a page."""
FEWEST_FOR_A_VIOLIN = 5
"""Over fewer groups, its shape would be that of its smoothing."""


def drawn(cases: Mapping[str, int]) -> list[str]:
    """Of groups with these numbers of cases, in the same order."""
    largest = dict(Counter(cases).most_common(MOST_GROUPS))
    return [group for group in cases if largest.get(group, 0) >= FEWEST_CASES]


def left_out(cases: Mapping[str, int]) -> str:
    """For a caption."""
    shown = drawn(cases)
    if sum(size >= FEWEST_CASES for size in cases.values()) > len(shown):
        return f" The {MOST_GROUPS} largest groups are drawn."
    return f" Groups of fewer than {FEWEST_CASES} cases are only in the table." if len(shown) < len(cases) else ""

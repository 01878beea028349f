"""Numbers such as -999, which a table may hold where it has no value."""

import re

import numpy as np

from validation.stats.estimate import Floats

FAR = 5
"""A code lies at least so many times the range of the real scores away from them."""
_LIKE_A_CODE = re.compile(r"(\d)\1+[78]?|10{2,}|255|32767|32768|65535|9")


def suspected(scores: Floats) -> list[float]:
    """The outermost values that look like codes, and cannot be on the scale of the others."""
    values, counts = np.unique(scores, return_counts=True)
    outermost = {*values[:3].tolist(), *values[-3:].tolist()} - {0, 1}
    suspects = np.isin(
        values, [each for each in outermost if each.is_integer() or (abs(each) > 9 and _like_a_code(each))]
    )
    others = values[~suspects]
    if len(others) < 2:
        return []
    low, high = others[0], others[-1]
    never_negative = len(others) >= 10 and low >= 0

    def off_the_scale(value: float, count: int) -> bool:
        if never_negative and (high <= 1 or value < 0):
            return True
        return bool(max(low - value, value - high) > FAR * (high - low)) and (count > 1 or _like_a_code(value))

    found = zip(values[suspects].tolist(), counts[suspects].tolist(), strict=True)
    return [value for value, count in found if off_the_scale(value, count)]


def _like_a_code(value: float) -> bool:
    return _LIKE_A_CODE.fullmatch(f"{abs(value):.10g}".replace(".", "")) is not None

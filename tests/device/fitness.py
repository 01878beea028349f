"""Slides that are only the verdicts of their tiles, for simulations of early calls."""

import functools

import numpy as np

from device.slide.quality import Verdict, count_tiles, is_surely_fit, require_fit
from device.types import Refusal


def verdicts_of(**counts):
    return np.repeat([Verdict[name] for name in counts], list(counts.values())).astype(np.int8)


def is_refused(verdicts, settings):
    try:
        require_fit(count_tiles(verdicts), settings)
    except Refusal:
        return True
    return False


def checked_early(verdicts, settings, early):
    """How many of these verdicts, in reading order, it takes to pass the slide. All of them, if no sample does."""
    ends = _ends(early, len(verdicts))
    return next((end for end in ends[:-1] if is_surely_fit(verdicts[:end], len(verdicts), settings, early)), ends[-1])


@functools.cache
def _ends(early, candidates):
    return np.cumsum([len(part) for part in early.rounds(candidates)]).tolist()

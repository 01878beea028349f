"""Charts that watch a stream of values for a change, with a known chance of a false alarm.

Each new value is ranked among all before it. While nothing changes, these ranks are independent and uniform, whatever
the distribution (Vovk, Nouretdinov and Gammerman, "Testing exchangeability on-line", 2003). A bet gives each rank whole
points, and Page's CUSUM adds them up. The sum is then a finite Markov chain, whose chance of passing a limit is exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg, special

from validation.stats.estimate import Floats, Integers

Change = Literal["higher", "lower", "wider", "narrower"]

_MOVES: tuple[Change, ...] = ("higher", "lower")
_BINS = 1000
_POINTS = 20
"""For a bet that multiplies its stake by e."""
_RANKS = (np.arange(_BINS) + 0.5) / _BINS
_NORMAL = special.ndtri(_RANKS)


@dataclass(frozen=True, eq=False)
class Bet:
    change: Change
    weight: float
    """Its part of the chart's chance of a false alarm, relative to the other bets."""
    points: Integers
    """For each bin of ranks: the log of how much likelier it is after the change."""


def _bet(change: Change, weight: float, log_ratio: Floats) -> Bet:
    return Bet(change, weight, np.rint(_POINTS * log_ratio).astype(np.int64))


def _shift(by: float, weight: float) -> Bet:
    """The values move by so many standard deviations, on the scale on which they are normal."""
    return _bet("higher" if by > 0 else "lower", weight, by * _NORMAL - by**2 / 2)


def _stretch(by: float, weight: float) -> Bet:
    return _bet("wider" if by > 1 else "narrower", weight, _NORMAL**2 * (1 - by**-2) / 2 - np.log(by))


def _emptying(change: Change, weight: float) -> Bet:
    """About a fifth of the ranks, at one end, all but empties, as when a device no longer finds one class."""
    density = np.interp(_RANKS if change == "higher" else 1 - _RANKS, [0.15, 0.25], [0.05, 1])
    return _bet(change, weight, np.log(density / density.mean()))


def _rise(before: float, after: float) -> Bet:
    """The top `before` of the ranks comes to hold the share `after` of the values."""
    return _bet("higher", 1, np.log(np.where(1 - before < _RANKS, after / before, (1 - after) / (1 - before))))


ON_VALUES = (
    *(_shift(sign * by, weight) for by, weight in [(0.6, 2), (1.5, 1)] for sign in (1, -1)),
    _stretch(1.6, 1),
    _stretch(0.6, 1),
    *(_emptying(change, 2) for change in _MOVES),
)
ON_EVENTS = (
    *(_rise(*shares) for shares in [(0.01, 0.06), (0.05, 0.15), (0.15, 0.3), (0.3, 0.5), (0.5, 0.7), (0.75, 0.9)]),
    *(_rise(*shares) for shares in [(0.02, 0.4), (0.1, 0.7)]),  # for a sudden failure
)


class Crossing(NamedTuple):
    """Both are places in the stream, from 0."""

    at: int
    onset: int
    """The start of the run of values that raised the alarm, which is the likeliest start of the change."""
    change: Change


class Course(NamedTuple):
    evidence: Floats
    """After each value, the highest of the sums as a share of its limit. Above 1 is an alarm."""
    crossings: list[Crossing]


def watch(before: Floats, values: Floats, luck: Floats, risk: float, *, events: bool) -> Course:
    """`risk` is the chance of a false alarm for each value. `luck`, uniform from 0 to 1, places a value among its ties.

    Events are 1 and all else 0. No result depends on a later value.
    """
    if events:  # lower than chance would have them, which is safe, so that luck alone raises no alarm
        ranks = values * sequential_ranks(before, values, np.minimum(luck, 0.5))
    else:
        ranks = sequential_ranks(before, values, luck)
    bets = ON_EVENTS if events else ON_VALUES
    bins, total = np.minimum((ranks * _BINS).astype(np.int64), _BINS - 1), sum(bet.weight for bet in bets)
    sums = np.cumsum([bet.points[bins] for bet in bets], axis=1)
    sums -= np.minimum(np.minimum.accumulate(sums, axis=1), 0)
    shares = sums / np.array([[limit(bet, risk * bet.weight / total)] for bet in bets])
    return Course(shares.max(axis=0), sorted(_crossings(bets, shares)))


def chance_of_difference(before: Floats, values: Floats, *, events: bool) -> float:
    """The p-value of one look at all values: that they hold more of the events than their share, or else Smirnov's.

    Both err on the high side. `scipy.stats` has exact ones, but takes longer to import than all charts take to run.
    """
    share = len(values) / (len(before) + len(values))
    if events:
        return float(special.bdtrc(int(values.sum()) - 1, int(before.sum() + values.sum()), share))
    if not len(before):
        return 1
    steps = np.concatenate([before, values])
    old, new = (np.searchsorted(np.sort(each), steps, "right") / len(each) for each in (before, values))
    return float(special.kolmogorov(np.sqrt(len(before) * share) * abs(old - new).max()))


def sequential_ranks(before: Floats, values: Floats, luck: Floats) -> Floats:
    """Each value's rank, from 0 to 1, among those `before`, the earlier values and itself."""
    codes = np.unique(np.concatenate([before, values]), return_inverse=True)[1]
    below, alike = np.zeros(len(codes), np.int64), np.arange(len(codes))
    # Of the earlier codes that begin with the same bits, those that part from a code where it has a 1 are below it.
    for bit in reversed(range(int(codes.max(initial=0)).bit_length())):
        still_alike = _earlier_equals(codes >> bit)
        below += (codes >> bit & 1) * (alike - still_alike)
        alike = still_alike
    new = slice(len(before), None)
    return np.asarray((below[new] + luck * (alike[new] + 1)) / (np.arange(len(codes))[new] + 1))


def _earlier_equals(codes: Integers) -> Integers:
    order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
    found = np.empty_like(order)
    found[order] = np.arange(len(codes)) - np.repeat(np.cumsum(counts) - counts, counts)
    return found


def _crossings(bets: Sequence[Bet], shares: Floats) -> Iterator[Crossing]:
    """One for each spell of a change: the next needs the sums of all its bets to have been back at zero."""
    moved = shares[[bet.change in _MOVES for bet in bets]].max(axis=0) > 1
    for change in dict.fromkeys(bet.change for bet in bets):
        own = shares[[bet.change == change for bet in bets]]
        highest = own.max(axis=0)
        above = np.flatnonzero(highest > 1)
        spells = np.unique(np.cumsum(highest == 0)[above], return_index=True)[1]
        for at in above[spells]:
            if change in _MOVES or not moved[at]:  # values that have moved far also seem to have spread
                zeros = np.flatnonzero(own[own[:, at].argmax(), :at] == 0)
                yield Crossing(int(at), int(zeros.max(initial=-1)) + 1, change)


@cache
def limit(bet: Bet, risk: float) -> int:
    """The lowest that the sum passes with a chance of at most `risk` for each value, however long it has run."""
    highest = 5 * _POINTS
    for _ in range(2):  # the chance falls about e-fold with each `_POINTS`
        highest = max(1, highest + round(_POINTS * np.log(hazard(bet, highest) / risk)))
    while highest > 1 and hazard(bet, highest - 1) <= risk:
        highest -= 1
    while hazard(bet, highest) > risk:
        highest += 1
    return highest


@cache
def hazard(bet: Bet, highest: int) -> float:
    """The chance that the next value takes the sum above `highest`, once it has stayed below for long.

    A sum that starts at zero is lower than that one, so this bounds its chance at every step.
    """
    points, counts = np.unique(bet.points, return_counts=True)
    states = np.arange(highest + 1)[:, None]
    steps = np.zeros((highest + 1, highest + 2))
    np.add.at(steps, (states, np.clip(states + points, 0, highest + 1)), counts / _BINS)
    visits = linalg.lu_factor(np.eye(highest + 1) - steps[:, :-1].T)
    settled = np.ones(highest + 1)
    for _ in range(20):  # inverse iteration, for the quasi-stationary distribution
        settled = linalg.lu_solve(visits, settled)
        settled /= settled.sum()
    return float(settled @ steps[:, -1])

"""What the levels of the references and of the calls say about a study's evidence."""

from collections.abc import Iterator, Sequence

import numpy as np

from validation.analysis.criteria import judge
from validation.analysis.findings import uncovered
from validation.analysis.flow import ByClass
from validation.endpoints.clinical import ClinicalTerms
from validation.endpoints.nominal.biomarker import LevelledBiomarker
from validation.endpoints.nominal.performance import LevelSample
from validation.endpoints.nominal.results import LevelResults
from validation.findings import Finding, finding
from validation.protocol.criteria import MetricChoice
from validation.stats.confusion import NO_LEVEL, Kappa, confusion, cross, table_estimate
from validation.stats.estimate import Integers
from validation.stats.levels import KAPPAS, Graded
from validation.stats.paired import mcnemar

FEW_CALLS = 30
CHANCE = 0.05
"""How often calls that are drawn by lot may seem better than chance."""
FEW_OF_A_LEVEL = 5
"""A device that finds half of a level's cases misses all of so many 3% of the time."""
HARDLY_EVER = 0.05
"""A level with fewer calls than this share of its cases is as good as never called."""


def about_design(name: str, test: ByClass, criteria: Sequence[MetricChoice]) -> Iterator[Finding]:
    absent = [level for level, cases in test.sizes.items() if not cases]
    if len(test.sizes) - len(absent) < 2:
        yield finding("one-level-only", biomarker=name)
    elif absent:
        yield finding("level-untested", biomarker=name, levels=absent)
    by_level = ["balanced_accuracy", *KAPPAS, "sensitivity", "false_negative_rate"]
    yield from uncovered(name, (each.metric for each in criteria), {"trr": ["trr"], "level_errors": by_level})


def constant_answers(biomarker: LevelledBiomarker, sizes: Integers) -> dict[str, LevelSample]:
    """For each level, the commonest first, a device that gives it to every case."""
    reference = np.arange(len(sizes)).repeat(sizes)
    return {
        biomarker.levels[level]: LevelSample(
            biomarker, Graded(len(sizes), reference, np.full(len(reference), level)), np.zeros(len(reference))
        )
        for level in np.argsort(-sizes, kind="stable")
    }


def met_by_a_constant(biomarker: LevelledBiomarker, terms: ClinicalTerms, sizes: Integers) -> Iterator[Finding]:
    """A criterion on TRR is passed over, since it is not about what the answer is."""
    asked = [(each, biomarker.question(each)) for each in terms.criteria if each.metric != "trr"]
    met = {
        level: [each.id for each, what in asked if judge(each, constant.estimate(what, terms.intervals)).passed]
        for level, constant in constant_answers(biomarker, sizes).items()
    }
    told: set[str] = set()
    for level, criteria in sorted(met.items(), key=lambda pair: -len(pair[1])):
        if new := [criterion for criterion in criteria if criterion not in told]:
            yield finding("met-by-constant", criteria=new, biomarker=terms.name, answer=level)
            told.update(new)


def misread(name: str, sample: LevelSample, role: str = "device") -> Iterator[Finding]:
    """Signs that the wrong column was read, or the levels in the wrong order. Nothing is repaired."""
    table, levels, about = confusion(*sample.graded), sample.biomarker.levels, {"biomarker": name, "role": role}
    if sample.biomarker.ordered:
        kappa = table_estimate(Kappa("quadratic"), table, 0.95)
        if kappa.upper is not None and kappa.upper < 0:
            yield finding("levels-reversed", **about, kappa=kappa.value)
            return
    cases, usual = table.sum(axis=1), table.argmax(axis=1)
    elsewhere = (cases >= FEW_OF_A_LEVEL) & (table.max(axis=1) > cases / 2) & (usual != np.arange(len(levels)))
    # Under a mix-up each level takes another's name. A weak device only drains some levels into others.
    swapped = [level for level in np.flatnonzero(elsewhere) if elsewhere[usual[level]]]
    if len(swapped) > 1:
        pairs = [{"level": levels[level], "call": levels[usual[level]]} for level in swapped]
        yield finding("levels-mixed-up", **about, pairs=pairs)


def about_usefulness(name: str, sample: LevelSample, role: str = "device") -> Iterator[Finding]:
    """Lenient criteria would pass a device whose calls carry no information, or that leaves out a level."""
    if (sample.graded.calls == NO_LEVEL).all():
        yield finding("no-definite-call", biomarker=name)
    elif len(np.unique(sample.graded.reference)) > 1:
        yield from _never_called(name, sample, role)
        yield from by_chance(name, sample, role)


def by_chance(name: str, sample: LevelSample, role: str) -> Iterator[Finding]:
    table, kappas = confusion(*sample.graded), [Kappa(), *([Kappa("linear")] if sample.biomarker.ordered else [])]
    if not any((table_estimate(kappa, table, 1 - 2 * CHANCE).lower or 0) > 0 for kappa in kappas):
        yield finding("levels-no-better-than-chance", biomarker=name, role=role)


def _never_called(name: str, sample: LevelSample, role: str) -> Iterator[Finding]:
    table, levels = cross(*sample.graded)[:-1].astype(int), np.array(sample.biomarker.levels)
    cases, calls = table.sum(axis=1), table[:, :-1].sum(axis=0)
    neglected, about = calls < HARDLY_EVER * cases, {"biomarker": name, "role": role}
    for level in np.flatnonzero(neglected & (cases >= FEW_OF_A_LEVEL)):
        yield finding("level-never-called", **about, level=levels[level], cases=cases[level], calls=calls[level])
    if (rare := neglected & (cases < FEW_OF_A_LEVEL)).any():
        yield finding("rare-level-never-called", **about, levels=levels[rare])


def limitations(name: str, results: LevelResults) -> Iterator[Finding]:
    accuracy, baseline = results.metrics["accuracy"], results.majority_baseline.value
    if 0 < (accuracy.denominator or 0) < FEW_CALLS:
        yield finding("few-definite-calls", biomarker=name, calls=accuracy.denominator)
    if baseline and accuracy.lower is not None and accuracy.lower <= baseline:
        yield finding("no-better-than-commonest-level", biomarker=name, baseline=baseline)
    for level, metrics in results.against_rest["level"].items():
        right, cases = metrics["sensitivity"].numerator or 0, metrics["sensitivity"].denominator or 0
        if right < cases / 2:
            yield finding("level-often-missed", biomarker=name, level=level, right=right, cases=cases)
    over, under = (sum(cases for steps, cases in results.steps.items() if steps * sign > 0) for sign in (1, -1))
    if mcnemar(over, under) < 0.05:
        yield finding("grades-lean-one-way", biomarker=name, over=over, under=under)
    groups = [(f"{factor} {group.name}", group) for factor, groups in results.subgroups.items() for group in groups]
    if differing := [label for label, group in groups if min(group.p_values.values(), default=1) < 0.05]:
        yield finding("subgroups-differ", biomarker=name, groups=differing)

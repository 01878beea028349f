"""What a clinical study's data say about its evidence."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from validation.analysis.criteria import Judgement
from validation.analysis.findings import (
    about_exclusions,
    about_judging,
    about_missing,
    about_unknown_cases,
    calls_equal_reference,
    fitted_on_training_cases,
    repeated_slides,
)
from validation.analysis.flow import RowOutcome
from validation.analysis.patients import repeated_patients
from validation.endpoints.clinical import Accounting, Answered
from validation.findings import Finding, finding
from validation.protocol.criteria import MetricChoice
from validation.record.devices import Tested
from validation.record.tables import Tables, rows_of
from validation.studies.clinical.protocol import ClinicalProtocol


def about_cases(
    protocol: ClinicalProtocol, cases: pd.DataFrame, rows: Sequence[RowOutcome], trained: pd.DataFrame | None
) -> Iterator[Finding]:
    """What is known before any answer is. `trained` lists the threshold cases that the model was developed on."""
    yield from repeated_patients(cases)
    yield from about_unknown_cases(rows)
    if trained is not None and protocol.thresholds and protocol.fits:
        yield from fitted_on_training_cases(trained, protocol.thresholds)


def findings(
    protocol: ClinicalProtocol,
    tables: Tables,
    answered: Mapping[str, Answered],
    biomarkers: Mapping[str, Accounting],
    criteria: Sequence[Judgement],
    tested: Tested,
) -> Iterator[Finding]:
    test = tables["cases"][tables["cases"]["set"] == "test"]
    for name, results in biomarkers.items():
        yield from _of_biomarker(protocol, name, answered[name], results)
    yield from repeated_slides(test)
    rows = rows_of(tables["rows"], RowOutcome)
    yield from about_cases(protocol, tables["cases"], rows, tables.get("trained_in_threshold_set"))
    if "unstudied" in tables:
        yield finding("biomarkers-unstudied", biomarkers=tables["unstudied"]["biomarker"])
    yield from about_judging(criteria, protocol.stated_intervals)
    yield from _groups_not_judged(protocol, biomarkers)
    yield from protocol.device.findings(tested)
    yield from about_exclusions({name: results.flow for name, results in biomarkers.items()}, besides=["unscored"])
    yield from protocol.short_of_plan({name: results.flow for name, results in biomarkers.items()})
    yield from _unscored(protocol, answered, biomarkers)
    yield from _about_sites(test["site"])


def _of_biomarker(protocol: ClinicalProtocol, name: str, answered: Answered, results: Accounting) -> Iterator[Finding]:
    biomarker, terms, cases = protocol.biomarkers[name], protocol.terms(name), answered.cases
    seen_in = "threshold" if "threshold" in results.flow.sets else "test"
    yield from biomarker.inspect(terms, cases[cases["set"] == seen_in], seen_in)
    yield from biomarker.foresee(terms, results.flow, answered.test)
    yield from biomarker.findings(terms, answered, results)
    if not biomarker.gold_standard:
        yield finding("no-gold-standard", biomarker=name)
    if missing := sum(results.no_results.values()):
        yield finding("no-results", biomarker=name, missing=missing, cases=len(answered.test))
        yield from about_missing(name, missing, len(answered.test), (each.metric for each in terms.criteria))
    yield from calls_equal_reference(name, answered.test)
    sizes = [len(rows) for groups in answered.groups.values() for rows in groups.values()]
    if small := sum(size < protocol.smallest_subgroup for size in sizes):
        yield finding("small-subgroups", biomarker=name, small=small, groups=len(sizes))


def _groups_not_judged(protocol: ClinicalProtocol, biomarkers: Mapping[str, Accounting]) -> Iterator[Finding]:
    for criterion in protocol.acceptance:
        if each := criterion.each_subgroup:
            # The whole cohort's groups, since one with no test case at all was not judged either.
            factors = (biomarkers[criterion.biomarker].characteristics[factor] for factor in each.of)
            sizes = [(group, sets.get("test", 0)) for groups in factors for group, sets in groups.items()]
            if small := [group for group, cases in sizes if cases < each.min_cases]:
                yield finding(
                    "groups-not-judged", criterion=criterion.id, count=len(small), fewest=each.min_cases, groups=small
                )


def _unscored(
    protocol: ClinicalProtocol, answered: Mapping[str, Answered], biomarkers: Mapping[str, Accounting]
) -> Iterator[Finding]:
    parts = []
    for name, results in biomarkers.items():
        for step in results.flow.excluded:
            if step.exclusion == "unscored":
                counted = pd.concat([answered[name].test, answered[name].restored["unscored"]])
                metric = MetricChoice(id="trr", biomarker=name, metric="trr")
                trr = protocol.biomarkers[name].estimate(metric, counted, protocol.intervals).value or 0
                parts.append({"biomarker": name, "cases": step.by_class.sizes, "trr": trr})
    if parts:
        yield finding("unscored-excluded", parts=parts, reason=protocol.device.table.exclude_unscored)


def _about_sites(sites: "pd.Series[str]") -> Iterator[Finding]:
    shares = sites.value_counts(normalize=True).drop("", errors="ignore").sort_index()
    if shares.empty:
        yield finding("no-sites")
    elif shares.max() > 0.5:
        yield finding("one-site-dominates", site=shares.idxmax(), share=shares.max())

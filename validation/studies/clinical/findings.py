"""The sentences of a clinical report that follow from its data."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from validation.analysis.caveats import about_device, about_exclusions, about_judging
from validation.analysis.coverage import OF_CALLS, no_calls, uncovered
from validation.analysis.criteria import Judgement
from validation.analysis.fitting import targets_of
from validation.analysis.misreading import misread
from validation.record.devices import Tested
from validation.record.tables import Tables
from validation.studies.clinical.protocol import ClinicalProtocol
from validation.studies.clinical.results import BiomarkerResults
from validation.studies.clinical.sizes import met_by_a_constant, out_of_reach, size_failures
from validation.wording import counted, listed, percent

Biomarkers = Mapping[str, BiomarkerResults]
FEW_CALLS = 30


def failures(protocol: ClinicalProtocol, biomarkers: Biomarkers) -> Iterator[str]:
    for name, results in biomarkers.items():
        if not results.qualified:
            reach = "no call was" if results.best_accuracy is None else f"{_floored(results.best_accuracy)} was"
            target = percent(float(targets_of(protocol.biomarkers[name], protocol.thresholds).accuracy))
            yield f"No {name} thresholds qualify for {target} accuracy, so nobody is called; {reach} within reach."
        else:
            yield from no_calls(name, results.counts, protocol.acceptance)
    flows = {name: results.flow for name, results in biomarkers.items()}
    yield from size_failures(protocol, flows)


def caveats(
    protocol: ClinicalProtocol,
    biomarkers: Biomarkers,
    criteria: Sequence[Judgement],
    tested: Tested,
    tables: Tables,
) -> Iterator[str]:
    cases, flows = tables["cases"], {name: results.flow for name, results in biomarkers.items()}
    for name, results in biomarkers.items():
        seen_in = "threshold" if results.threshold_set else "test"
        yield from misread(name, seen_in, cases[(cases["biomarker"] == name) & (cases["set"] == seen_in)])
    if "unstudied" in tables:
        yield f"The verdict does not cover {listed(tables['unstudied']['biomarker'])}, which the bundle also scores."
    yield from out_of_reach(protocol, flows)
    yield from about_judging(criteria, protocol.intervals)
    yield from met_by_a_constant(protocol, flows)
    yield from gaps(protocol)
    yield from _groups_not_judged(protocol, biomarkers)
    yield from about_device(tested, protocol.device)
    yield from about_exclusions(flows, besides=["unscored"])
    yield from _unscored(protocol, biomarkers)


def gaps(protocol: ClinicalProtocol) -> Iterator[str]:
    yield from uncovered(protocol.acceptance, protocol.biomarkers, OF_CALLS)
    if not protocol.sample_size:
        yield "The protocol asks for no sample-size check."
    elif (confidence := protocol.sample_size.confidence) < 0.95:
        yield f"The sample-size check is at {percent(confidence)} confidence, less than the usual 95%."


def _groups_not_judged(protocol: ClinicalProtocol, biomarkers: Biomarkers) -> Iterator[str]:
    for criterion in protocol.acceptance:
        if each := criterion.each_subgroup:
            # The whole cohort's groups, since one with no test case at all was not judged either.
            factors = (biomarkers[criterion.biomarker].characteristics[factor] for factor in each.of)
            sizes = [(group, sets.get("test", 0)) for groups in factors for group, sets in groups.items()]
            if small := [group for group, cases in sizes if cases < each.min_cases]:
                unjudged = f"{counted(len(small), 'group')} of fewer than {each.min_cases} cases"
                yield f"{criterion.id} was not judged in {unjudged}: {listed(small, 5)}."


def _unscored(protocol: ClinicalProtocol, biomarkers: Biomarkers) -> Iterator[str]:
    parts = []
    for name, results in biomarkers.items():
        for step in results.flow.excluded:
            if step.exclusion == "unscored":
                trr = results.restored["unscored"].metrics["trr"].value or 0
                parts.append(
                    f"{name} {step.by_class.positive:,} positive and {step.by_class.negative:,} negative "
                    f"(TRR {trr:.1%} with them counted)"
                )
    if parts:
        yield f"Excluded without a score: {'; '.join(parts)}. Reason: {protocol.device.table.exclude_unscored}"


def limitations(protocol: ClinicalProtocol, biomarkers: Biomarkers, cases: pd.DataFrame) -> Iterator[str]:
    if protocol.device.scores:
        yield "The scores came from a table. That the named model produced them, and on which slides, was not observed."
    if protocol.thresholds.method == "empirical":
        yield "Empirical thresholds suit the threshold set best, so accuracy on new cases tends to miss the target."
    if protocol.thresholds.method == "guaranteed":
        yield "The guarantee holds only for the prevalence and the sites of the threshold set."
    if protocol.thresholds.method != "fixed":
        yield "Thresholds were fitted in this cohort, so the results hold after calibration to these labs."
    sites = cases["site"][cases["set"] == "test"].value_counts(normalize=True).drop("", errors="ignore").sort_index()
    if sites.empty:
        yield "No site is recorded, so the study cannot tell if the model has learnt the lab instead of the tumour."
    elif sites.max() > 0.5:
        yield f"The site {sites.idxmax()} gave {sites.max():.0%} of the test cases."
    for name, results in biomarkers.items():
        yield from _of_biomarker(name, results, protocol)


def _of_biomarker(name: str, results: BiomarkerResults, protocol: ClinicalProtocol) -> Iterator[str]:
    counts, metrics = results.counts, results.metrics
    if not protocol.biomarkers[name].gold_standard:
        yield f"The {name} reference is no gold standard, so its figures measure agreement and not correctness."
    if 0 < counts.definite < FEW_CALLS:
        yield f"{name} accuracy rests on only {counted(counts.definite, 'definite call')}."
    baseline, accuracy = results.context["majority_baseline"].value, metrics["accuracy"].lower
    if baseline and accuracy is not None and accuracy <= baseline:
        yield f"{name} accuracy is not shown to exceed the {baseline:.1%} from giving every case the commoner status."
    for wrong, of, label in ((counts.fn, counts.positives, "positive"), (counts.fp, counts.negatives, "negative")):
        if wrong > of / 4:
            yield f"{wrong:,} of {of:,} {name}-{label} test cases ({wrong / of:.0%}) were given the opposite call."
    if missing := sum(results.no_results.values()):
        yield f"{missing:,} of {counts.total:,} {name} test cases had no result, and are absent from AUC."
    within, pooled = results.auc_within_sites and results.auc_within_sites.value, metrics["auc"].value
    if within and pooled and within < pooled - 0.03:
        yield f"{name} AUC is {within:.2f} within sites and {pooled:.2f} pooled: the model may have learnt the lab."
    if results.shift and results.shift.p_value is not None and results.shift.p_value < 0.05:
        yield f"{name} scores differ between the threshold set and the test set (p = {results.shift.p_value:.2g})."
    groups = [(f"{factor} {group.name}", group) for factor, groups in results.subgroups.items() for group in groups]
    if differing := [label for label, group in groups if min(group.p_values.values(), default=1) < 0.05]:
        yield f"{name} accuracy or TRR differs from the other cases in {listed(differing)}."
    if small := sum(group.too_small for _, group in groups):
        yield f"{small:,} of {len(groups):,} {name} subgroups are too small to judge."


def _floored(share: float) -> str:
    """Rounded down, so that an accuracy just short of the target is not shown as equal to it."""
    return f"{int(share * 1000) / 1000:.1%}"

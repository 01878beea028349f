"""From a record's tables to its results."""

from collections import Counter

import pandas as pd

from device.types import TileCounts
from validation.analysis.caveats import repeated_slides
from validation.analysis.criteria import Judgement, judge_throughout
from validation.analysis.fitting import targets_of
from validation.analysis.flow import RawValue, RowOutcome, by_class, trace
from validation.analysis.performance import Performance, Sample
from validation.cohort.groups import in_order
from validation.record.devices import Tested
from validation.record.tables import Tables, numbers, rows_of
from validation.stats.auc import auc_within, roc
from validation.stats.differences import score_shift
from validation.stats.metrics import at_prevalence, context
from validation.studies.clinical import findings
from validation.studies.clinical.curves import histogram, trade_offs
from validation.studies.clinical.fitting import Chosen
from validation.studies.clinical.plan import RESTORED
from validation.studies.clinical.protocol import ClinicalCriterion, ClinicalProtocol
from validation.studies.clinical.results import (
    BiomarkerResults,
    ClinicalResults,
    EarlyCalls,
    GalleryRow,
    Restored,
    SlideQuality,
)
from validation.studies.clinical.sizes import check_sizes
from validation.studies.clinical.subgroups import break_down, characterise


def analyse(protocol: ClinicalProtocol, tables: Tables) -> ClinicalResults:
    cases, (tested,) = tables["cases"], rows_of(tables["devices"], Tested)
    biomarkers = {
        chosen.biomarker: _biomarker(protocol, chosen, cases[cases["biomarker"] == chosen.biomarker])
        for chosen in rows_of(tables["thresholds"], Chosen)
    }
    criteria = [_judge(criterion, biomarkers[criterion.biomarker]) for criterion in protocol.acceptance]
    return ClinicalResults(
        kind=protocol.kind,
        protocol=protocol.id,
        criteria=criteria,
        failures=[*findings.failures(protocol, biomarkers), *repeated_slides(cases[cases["set"] == "test"])],
        caveats=list(findings.caveats(protocol, biomarkers, criteria, tested, tables)),
        limitations=list(findings.limitations(protocol, biomarkers, cases)),
        devices=[tested],
        biomarkers=biomarkers,
        groups={
            name: in_order({group for found in biomarkers.values() for group in found.characteristics[name]}, factor)
            for name, factor in protocol.factors.items()
        },
        values=rows_of(tables["values"], RawValue),
        rows=rows_of(tables["rows"], RowOutcome),
        quality=_quality(tables["slides"]) if "slides" in tables else None,
        gallery=rows_of(tables["gallery"], GalleryRow) if "gallery" in tables else [],
    )


def _biomarker(protocol: ClinicalProtocol, chosen: Chosen, cases: pd.DataFrame) -> BiomarkerResults:
    name, intervals = chosen.biomarker, protocol.intervals
    biomarker = protocol.biomarkers[name]

    def measured(sample: Sample) -> Performance:
        return sample.performance(intervals, biomarker.negative_only)

    test, calibration = cases[cases["set"] == "test"], Sample.of(cases[cases["set"] == "threshold"])
    sample, flow = Sample.of(test), trace(cases, protocol.cases)
    performance, sites = measured(sample), test["site"].to_numpy(str)
    calibrated, fitted = "threshold" in flow.sets, protocol.thresholds.method != "fixed"
    left_out = cases[cases["restored"] == "test"]
    return BiomarkerResults(
        **dict(performance),
        thresholds=chosen.thresholds,
        qualified=chosen.qualified,
        best_accuracy=chosen.best_accuracy,
        flow=flow,
        no_results=_tally(test["no_result"][test["call"] == "no_result"]),
        context=context(performance.counts, intervals, biomarker.negative_only),
        at_prevalence={
            str(prevalence): at_prevalence(performance.counts, prevalence, intervals, biomarker.negative_only)
            for prevalence in biomarker.prevalences
        },
        auc_within_sites=(
            auc_within(
                sample.positive[sites != ""], sample.scores[sites != ""], sites[sites != ""], intervals.confidence
            )
            if protocol.cases.site
            else None
        ),
        threshold_set=measured(calibration) if calibrated else None,
        shift=score_shift(calibration.scores, sample.scores) if calibrated else None,
        before=measured(Sample.of(test, score="score_before", call="call_before")) if "call_before" in test else None,
        early=_early(test) if "early_tiles" in test else None,
        secondary={
            label: measured(Sample.of(test[test[f"reference:{label}"] != ""], reference=f"reference:{label}"))
            for label in biomarker.secondary_references
        },
        restored={
            step.exclusion: Restored(**dict(measured(Sample.of(pd.concat([test, added])))), added=by_class(added))
            for step in flow.excluded
            if step.exclusion in RESTORED
            for added in [left_out[left_out["exclusion"] == step.exclusion]]
        },
        sample_size=list(check_sizes(flow, protocol.sample_size)),
        characteristics=characterise(protocol, cases),
        subgroups=break_down(protocol, name, test, sample),
        histogram=histogram(sample),
        roc=roc(sample.positive, sample.scores),
        trade_off=trade_offs(calibration, sample, targets_of(biomarker, protocol.thresholds)) if fitted else [],
    )


def _judge(criterion: ClinicalCriterion, results: BiomarkerResults) -> Judgement:
    each, metric = criterion.each_subgroup, criterion.metric
    factors = (
        {
            factor: {g.name: g.metrics[metric] for g in results.subgroups[factor] if g.counts.total >= each.min_cases}
            for factor in each.of
        }
        if each
        else {}
    )
    return judge_throughout(criterion, results.metrics[metric], factors)


def _early(test: pd.DataFrame) -> EarlyCalls | None:
    scored = test[test["call"] != "no_result"]
    if scored.empty:
        return None
    changed = (scored["call"] != scored["call_from_every_tile"]).sum()
    return EarlyCalls(changed=changed, mean_tiles=numbers(scored["early_tiles"]).mean())


def _quality(slides: pd.DataFrame) -> SlideQuality:
    scored, refused = slides[slides["status"] == "scored"], slides[slides["status"] != "scored"]
    return SlideQuality(
        outcomes={"scored": len(scored), **_tally(refused["reason"])},
        tiles={kind: slides[kind].astype(int).sum() for kind in TileCounts.model_fields},
        usable_per_slide=sorted(scored["usable"].astype(int)),
        stated_resolution=(slides["stated_mpp"] != "").sum(),
        numeric_paths=sorted(set(scored["numeric_path"])),
        refused=list(zip(refused["case_id"], refused["message"], strict=True)),
    )


def _tally(reasons: "pd.Series[str]") -> dict[str, int]:
    return dict(sorted(Counter(reasons.tolist()).items()))

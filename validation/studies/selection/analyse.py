"""From the record's tables to the verdict."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from device.decision import Thresholds
from validation.analysis.caveats import about_exclusions, about_judging
from validation.analysis.coverage import no_calls
from validation.analysis.criteria import judge
from validation.analysis.flow import RawValue, RowOutcome, by_class, trace
from validation.analysis.performance import Sample
from validation.record.devices import Tested
from validation.record.tables import Tables, rows_of
from validation.stats.estimate import Estimate
from validation.stats.metrics import Metric
from validation.studies.selection import choice
from validation.studies.selection.protocol import SelectionProtocol
from validation.studies.selection.results import BiomarkerResults, DrawnSplit, Measured, Model, SelectionResults
from validation.studies.selection.splits import SET_NAMES, TEST
from validation.wording import counted, listed

FEW_CASES = 30


def analyse(protocol: SelectionProtocol, tables: Tables) -> SelectionResults:
    measured = choice.measure_all(protocol, rows_of(tables["models"], Model), tables["scores"])
    biomarkers = {str(name): _biomarker(protocol, name, measured, tables) for name in protocol.biomarkers}
    criteria = [
        judge(criterion, _estimate(protocol, criterion.biomarker, criterion.metric, tables["cases"]))
        if biomarkers[criterion.biomarker].winner
        else judge(criterion, Estimate(reason="no model won"))
        for criterion in protocol.acceptance
    ]
    devices = rows_of(tables["devices"], Tested)
    return SelectionResults(
        kind=protocol.kind,
        protocol=protocol.id,
        criteria=criteria,
        failures=list(_failures(protocol, biomarkers)),
        caveats=[
            "The winners' test figures were used to choose them, so they are no estimate of performance. "
            "That takes a clinical study on other cases.",
            *([] if protocol.split.hold_out_sites else ["The test sets share their sites with the training sets."]),
            *(f"Independence from training data is unverified: {d.unverified}." for d in devices if d.unverified),
            *about_judging(criteria, protocol.intervals),
            *about_exclusions({name: found.flow for name, found in biomarkers.items()}),
        ],
        limitations=list(_limitations(protocol, biomarkers)),
        devices=devices,
        biomarkers=biomarkers,
        slides=tables["slides"]["outcome"].value_counts().sort_index().to_dict(),
        values=rows_of(tables["values"], RawValue),
        rows=rows_of(tables["rows"], RowOutcome),
    )


def _biomarker(
    protocol: SelectionProtocol, name: str, measured: Sequence[Measured], tables: Tables
) -> BiomarkerResults:
    ranking, winner = choice.choose(protocol, name, measured)
    cases, splits = (tables[table][tables[table]["biomarker"] == name] for table in ("cases", "splits"))
    return BiomarkerResults(
        flow=trace(cases, protocol.cases),
        splits={repeat: _split(splits[splits["repeat"] == str(repeat)]) for repeat in protocol.seeds},
        models=[model for model in measured if model.biomarker == name],
        ranking=ranking,
        winner=winner,
    )


def _split(cases: pd.DataFrame) -> DrawnSplit:
    sets = {name: cases[cases["set"] == key] for key, name in SET_NAMES.items()}
    return DrawnSplit(
        sets={name: by_class(rows) for name, rows in sets.items()},
        sites={name: sorted(set(rows["site"]) - {""}) for name, rows in sets.items()},
    )


def _estimate(protocol: SelectionProtocol, name: str, metric: Metric, cases: pd.DataFrame) -> Estimate:
    test = Sample.of(cases[(cases["biomarker"] == name) & (cases["set"] == TEST)])
    return test.performance(protocol.intervals, protocol.biomarkers[name].negative_only).metrics[metric]


def _failures(protocol: SelectionProtocol, biomarkers: Mapping[str, BiomarkerResults]) -> Iterator[str]:
    for name, found in biomarkers.items():
        if found.winner is None:
            yield f"No configuration for {name} reaches the limits under winner.at_least, so the bundle has no {name}."
        elif found.winner.thresholds == Thresholds():
            yield f"No thresholds for {name} meet the targets on the winner's validation set, so it calls nobody."
        else:
            yield from no_calls(name, found.winner.test.counts, protocol.acceptance)


def _limitations(protocol: SelectionProtocol, biomarkers: Mapping[str, BiomarkerResults]) -> Iterator[str]:
    if protocol.repeats == 1:
        yield "With one repeat, nothing shows how much the ranking depends on the split."
    tests = {name: [split.sets["test"] for split in found.splits.values()] for name, found in biomarkers.items()}
    rarer = {name: min(min(cases.positive, cases.negative) for cases in sets) for name, sets in tests.items()}
    if few := [f"{cases} for {name}" for name, cases in rarer.items() if cases < FEW_CASES]:
        yield f"Test sets have few cases of the rarer class ({listed(few)}), so their metrics are coarse."
    for name, found in biomarkers.items():
        if found.winner and protocol.repeats > 1:
            merits = [model.merit for model in found.models if model.configuration == found.winner.configuration]
            if close := [ranked for ranked in found.ranking[1:] if ranked.merit >= min(merits)]:
                yield (
                    f"For {name}, the mean merit of {counted(len(close), 'other configuration')} lies within the range "
                    "of the winner's own repeats. Other splits could well choose differently."
                )
    yield (
        "The validation set both picks the epoch and sets the thresholds, so accuracy on new cases tends to fall short "
        "of the target"
        + (", and the stated confidence is not strictly kept." if protocol.thresholds.confidence else ".")
    )

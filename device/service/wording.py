"""What every report says. A biomarker's entry holds the word "negative" only in a negative call, for text searches."""

from device.decision import Call
from device.service.jobs import Identity, JobOutcome

TITLE = "Biomarker status predicted from H&E; not an IHC result"
SNOMED = {
    Call.POSITIVE: ("10828004", "Positive"),
    Call.NEGATIVE: ("260385009", "Negative"),
    Call.INDETERMINATE: ("82334004", "Indeterminate"),
}


def caveat(outcome: JobOutcome) -> str:
    device = outcome.device
    text = (
        f"Predicted from an H&E slide by {device.name} {device.version}. This is not an immunohistochemistry (IHC) "
        "or in situ hybridisation result, and no pathologist has verified it."
    )
    return f"NOT FOR PATIENTS: this model was made from synthetic data. {text}" if device.synthetic else text


def validation(device: Identity, biomarker: str | None = None) -> str:
    """About the whole device, or one biomarker's entry. That leaves out the study's id, which may hold any word."""
    evidence = device.evidence
    if evidence is None:
        return "No validation was shown for this device."
    lacking = [name for name in ([biomarker] if biomarker else device.thresholds) if name not in evidence.biomarkers]
    none = f"No validation was shown for {', '.join(lacking)}."
    if biomarker and lacking:
        return none
    study = f"{evidence.kind} study" + ("" if biomarker else f" {evidence.study}")
    data = " on synthetic data" if evidence.synthetic else ""
    text = f"Validation: the {study} passed{data} and was approved (record {evidence.record})."
    return f"{text} {none}" if lacking else text


def intended_use(outcome: JobOutcome) -> str:
    return f"Intended use: {outcome.device.intended_use}"


def entry_notes(outcome: JobOutcome, biomarker: str) -> list[str]:
    return [
        statement(outcome, biomarker),
        caveat(outcome),
        validation(outcome.device, biomarker),
        _use_in_entry(outcome),
    ]


def _use_in_entry(outcome: JobOutcome) -> str:
    """An entry can be filed apart from its report, so it repeats the intended use, unless that holds the word."""
    text = intended_use(outcome)
    return "The intended use, which the report states, limits this result." if "negativ" in text.lower() else text


def statement(outcome: JobOutcome, biomarker: str) -> str:
    result = outcome.result.biomarkers[biomarker]
    unknown = "The status is unknown: do the usual laboratory test."
    if result.call == Call.NO_RESULT:
        return f"{biomarker}: no result from H&E ({result.reason or outcome.result.reason}). {unknown}"
    if result.call == Call.INDETERMINATE:
        return f"{biomarker}: indeterminate from H&E. {unknown}"
    return f"{biomarker}: predicted {result.call} from H&E."

"""What FHIR and the structured report say for each kind of call."""

import json
from datetime import UTC, datetime
from io import BytesIO
from uuid import uuid4

import pytest
from fhir.resources.R4B.bundle import Bundle
from highdicom import sr

from device.service.evidence import Evidence
from device.service.fhir import fhir_bundle
from device.service.jobs import Identity, JobOutcome, Subject
from device.service.sr import INTENDED_USE, SCORE, SLIDE_HASH, STATUS, VALIDATION, structured_report
from device.types import BiomarkerResult, SlideResult
from tests.device.service.dicom import write_series
from tests.device.slides import tissue

CALLS = {
    "positive": BiomarkerResult(call="positive", score=0.912345),
    "negative": BiomarkerResult(call="negative", score=0.0),
    "indeterminate": BiomarkerResult(call="indeterminate", score=0.31),
    "no_result": BiomarkerResult(reason="blank"),
}
SNOMED = {"positive": "10828004", "negative": "260385009", "indeterminate": "82334004"}
SHOWN_SCORES = {"positive": [0.9123], "negative": [0.0], "indeterminate": [], "no_result": []}


def outcome(synthetic=False, subject=None, use="Tests.", slide_hash=None, evidence=None, **biomarkers):
    about = {"name": "Modèle", "version": "1", "intended_use": use, "software_version": "0.1", "early_calls": None}
    device = Identity(**about, synthetic=synthetic, bundle_digest="ab" * 32, thresholds={}, evidence=evidence)
    status = "scored" if any(result.score is not None for result in biomarkers.values()) else "no_result"
    result = SlideResult(
        slide="a.svs", status=status, biomarkers=biomarkers, bundle_digest=device.bundle_digest, slide_hash=slide_hash
    )
    return JobOutcome(
        job=uuid4(), finished=datetime.now(UTC), device=device, subject=subject or Subject(), result=result
    )


def as_fhir(outcome):
    return [entry.resource for entry in Bundle.model_validate_json(json.dumps(fhir_bundle(outcome))).entry]


@pytest.fixture
def as_dicom(tmp_path):
    def written_and_read(outcome, **header):
        file = BytesIO()
        structured_report(outcome, write_series(tmp_path / str(uuid4()), tissue(), **header)).save_as(file)
        return sr.srread(BytesIO(file.getvalue()))

    return written_and_read


@pytest.mark.parametrize("call", CALLS)
def test_fhir_gives_each_call_its_own_code(call):
    report, observation, _ = as_fhir(outcome(ER=CALLS[call]))
    value = observation.valueCodeableConcept
    assert (value and value.coding[0].code) == SNOMED.get(call)
    assert (observation.dataAbsentReason is not None) == (call == "no_result")
    assert report.status == observation.status == ("cancelled" if call == "no_result" else "preliminary")
    assert [float(part.valueQuantity.value) for part in observation.component or []] == SHOWN_SCORES[call]
    assert all("predicted from H&E; not an IHC result" in each.code.text for each in (report, observation))


@pytest.mark.parametrize("call", CALLS)
def test_the_structured_report_gives_each_call_its_own_code(as_dicom, call):
    report = as_dicom(outcome(ER=CALLS[call]))
    [group] = report.content.get_image_measurement_groups()
    [status] = group.get_qualitative_evaluations(STATUS)
    assert status.value.value == SNOMED.get(call, "no-result")
    assert [measurement.value for measurement in group.get_measurements(SCORE)] == SHOWN_SCORES[call]
    assert all("from H&E; not an IHC result" in text for text in (report.SeriesDescription, status.name.meaning))
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")


@pytest.mark.parametrize("call", CALLS)
def test_only_a_negative_call_holds_the_word_or_the_code(as_dicom, call):
    made = outcome(ER=CALLS[call])
    for text in (json.dumps(fhir_bundle(made)), as_dicom(made).to_json()):
        assert ("neg" in text.lower()) == (SNOMED["negative"] in text) == (call == "negative")


def test_names_stay_text_and_references_resolve(as_dicom):
    names = ["HER2/neu", "<b> ER  \\ 雌激素" + "x" * 80]
    subject = Subject(patient="urn:oid:1.2|P 1", specimen="S1", accession="A1")
    made = outcome(subject=subject, **dict(zip(names, CALLS.values(), strict=False)))
    report, *observations, device = as_fhir(made)
    assert [link.reference for link in report.result] == [f"urn:uuid:{each.id}" for each in observations]
    assert {each.device.reference for each in observations} == {f"urn:uuid:{device.id}"}
    assert [each.code.text.partition(" status")[0] for each in observations] == names
    assert [group.tracking_identifier for group in as_dicom(made).content.get_image_measurement_groups()] == names


@pytest.mark.parametrize("synthetic", [False, True])
def test_a_synthetic_model_says_so(as_dicom, synthetic):
    made = outcome(synthetic, ER=CALLS["positive"])
    report = as_fhir(made)[0]
    assert ("NOT FOR PATIENTS" in report.conclusion) == ("NOT FOR PATIENTS" in as_dicom(made).to_json()) == synthetic
    assert (report.meta is not None) == synthetic


def test_a_patients_name_survives_its_character_set(as_dicom):
    report = as_dicom(outcome(ER=CALLS["positive"]), SpecificCharacterSet="ISO_IR 144", PatientName="Пример^Тест")
    assert report.PatientName == "Пример^Тест"


@pytest.mark.parametrize("call", CALLS)
def test_both_reports_carry_the_intended_use_and_the_slides_hash(as_dicom, call):
    use, digest = "Research only.\nNot for <diagnosis> \\ therapy.", "cd" * 32
    made = outcome(use=use, slide_hash=digest, ER=CALLS[call])
    report, observation, device = as_fhir(made)
    assert all(use in text for text in (report.conclusion, observation.note[-1].text, device.note[0].text))
    assert report.media[0].link.identifier.value == observation.derivedFrom[0].identifier.value == digest
    written = as_dicom(made)
    found = [sr.utils.find_content_items(written, name)[0].TextValue for name in (INTENDED_USE, SLIDE_HASH)]
    assert found == [use, digest]


def test_both_reports_name_the_record_only_for_the_biomarkers_that_it_is_about(as_dicom):
    about = {"study": "triple-negative", "kind": "clinical", "approved_by": ["QA"], "bundle_digest": "ab" * 32}
    evidence = Evidence(record="ef" * 32, biomarkers=["ER"], synthetic=True, **about)
    made = outcome(evidence=evidence, ER=CALLS["positive"], PR=CALLS["positive"])
    (report, *observations, _), written = as_fhir(made), as_dicom(made)
    for text in (report.conclusion, sr.utils.find_content_items(written, VALIDATION)[0].TextValue):
        assert f"study triple-negative passed on synthetic data and was approved (record {'ef' * 32})" in text
    groups = [group[0].to_json() for group in written.content.get_image_measurement_groups()]
    for er, pr in ([each.model_dump_json() for each in observations], groups):
        assert "ef" * 32 in er and "neg" not in er
        assert "ef" * 32 not in pr and "No validation was shown for PR." in pr
    assert "No validation was shown for this device." in as_dicom(outcome(ER=CALLS["positive"])).to_json()


def test_an_intended_use_does_not_bring_the_word_negative_into_a_biomarkers_entry(as_dicom):
    made = outcome(use="Research on triple-negative cancer.", ER=CALLS["indeterminate"])
    report, observation, _ = as_fhir(made)
    [group] = as_dicom(made).content.get_image_measurement_groups()
    assert "triple-negative" in report.conclusion
    assert "neg" not in observation.model_dump_json() + group[0].to_json()


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("P1", {}),
        ("https://lab.example/patients|P1", {"system": "https://lab.example/patients"}),
        ("urn:oid:1.2.3|P1", {"system": "urn:oid:1.2.3"}),
        ("1.2.3|P1", {"system": "urn:oid:1.2.3"}),
        ("MRN|P1", {"assigner": {"display": "MRN"}}),
        ("lab.example/a:b|P1", {"assigner": {"display": "lab.example/a:b"}}),
    ],
)
def test_an_identifiers_system_is_an_absolute_uri(given, named):
    made = outcome(subject=Subject(patient=given), ER=CALLS["positive"])
    assert fhir_bundle(made)["entry"][0]["resource"]["subject"]["identifier"] == {**named, "value": "P1"}
    assert as_fhir(made)[0].subject.identifier.value == "P1"

"""Against a real Orthanc, with dicomweb-client as the lab's side."""

import pytest
import requests
from dicomweb_client import DICOMwebClient
from highdicom import sr
from pydicom import dcmread
from pydicom.uid import SecondaryCaptureImageStorage

import device
from device.service import pacs as client
from device.service.settings import Archive
from device.service.sr import STATUS
from tests.device.service.dicom import write_series
from tests.device.service.harness import ORTHANC_AUTHORIZATION, eventually, result, submit
from tests.device.slides import tissue


@pytest.fixture
def pacs(dicomweb):
    if dicomweb is None:
        pytest.skip("Debian's orthanc and orthanc-dicomweb are not installed")
    with requests.Session() as session:
        session.auth = ("greyzone", "secret")
        yield DICOMwebClient(dicomweb, session)


def stored(pacs, folder, pixels=None, **changes):
    instances = write_series(folder / "series", tissue(nuclei=0.45) if pixels is None else pixels, **changes)
    pacs.store_instances(instances)
    return {"study_uid": instances[0].StudyInstanceUID, "series_uid": instances[0].SeriesInstanceUID}


def reports(pacs, uids):
    study = pacs.retrieve_study(uids["study_uid"], media_types=(("application/dicom", "*"),))
    return [sr.ComprehensiveSR.from_dataset(instance) for instance in study if instance.Modality == "SR"]


def statuses(report):
    groups = report.content.get_image_measurement_groups()
    return {group.tracking_identifier: group.get_qualitative_evaluations(STATUS)[0].value.meaning for group in groups}


def test_a_stored_slide_scores_as_the_local_file_and_its_report_is_in_the_archive(
    server, pacs, served_bundle, tmp_path
):
    uids = stored(pacs, tmp_path)
    job = submit(server.http, json=uids)
    local = device.predict_slide(served_bundle, tmp_path / "series", device.FAST)
    answer = device.SlideResult.model_validate(result(server.http, job))
    assert answer.model_dump(exclude={"slide", "seconds", "validation"}) == local.model_dump(
        exclude={"slide", "seconds", "validation"}
    )

    eventually(lambda: server.http.get(job).json()["report"] == "stored")
    [report] = reports(pacs, uids)
    assert statuses(report) == {"ER": "Positive", "HER2/neu": "Positive"}
    assert (report.PatientID, report.PatientName) == ("PATIENT-4711", "Synthétique^Cas")
    evidence = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0]
    assert (evidence.SeriesInstanceUID, len(evidence.ReferencedSOPSequence)) == (uids["series_uid"], 2)

    fhir = server.http.get(f"{job}/fhir").json()["entry"][0]["resource"]
    named = [part["identifier"]["value"] for part in (fhir["subject"], *fhir["specimen"], *fhir["basedOn"])]
    assert named == ["PATIENT-4711", "SPECIMEN-42", "ACCESSION-0815"]
    assert not any(private in server.log.read_text() for private in (*uids.values(), *named))


def test_a_real_slide_that_is_too_coarse_is_reported_as_no_result(server, pacs, served_bundle, data):
    [file] = (data / "slides/dicom-camelyon").iterdir()
    pacs.store_instances([image := dcmread(file)])
    uids = {"study_uid": image.StudyInstanceUID, "series_uid": image.SeriesInstanceUID}
    job = submit(server.http, json=uids)
    assert result(server.http, job)["reason"] == device.predict_slide(served_bundle, file).reason == "too_coarse"
    eventually(lambda: server.http.get(job).json()["report"] != "pending")
    assert [statuses(report) for report in reports(pacs, uids)] == [{"ER": "No result", "HER2/neu": "No result"}]


@pytest.mark.parametrize(
    ("series", "asked", "reason", "words"),
    [
        ({}, {"series_uid": "1.2.3"}, "not_retrieved", "answered 404"),
        ({}, {"patient": "someone else"}, "not_retrieved", "another patient"),
        ({"SOPClassUID": SecondaryCaptureImageStorage}, {}, "unreadable", "no whole-slide image"),
        ({"pixels": tissue().repeat(4, 0).repeat(4, 1)}, {}, "too_large", "2,097,152 bytes"),
    ],
)
def test_the_wrong_series_gets_no_call_and_no_report(server, pacs, tmp_path, series, asked, reason, words):
    uids = stored(pacs, tmp_path, **series)
    job = submit(server.http, json=uids | asked)
    answer = result(server.http, job)
    assert answer["reason"] == reason
    assert words in answer["message"]
    assert server.http.get(job).json()["report"] is None
    assert reports(pacs, uids) == []


def test_an_instance_that_is_sent_twice_counts_as_stored_and_one_that_is_refused_does_not(pacs, dicomweb, tmp_path):
    archive, uid = Archive(dicomweb, ORTHANC_AUTHORIZATION), write_series(tmp_path / "s", tissue())[0].SOPInstanceUID
    for _ in range(2):
        client.store(archive, (tmp_path / "s/level-1.dcm").read_bytes(), uid)
    with pytest.raises(client.UnavailableError):
        client.store(archive, b"not DICOM", uid)

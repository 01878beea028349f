"""An archive that fails, in the ways that PS3.18 allows and in some that it does not."""

import time
from dataclasses import replace
from email.utils import formatdate

import pytest
from pydicom import dcmread

from device.errors import InputError
from device.service import pacs
from device.service.settings import Archive
from tests.device.service.archive import UIDS, MockArchive
from tests.device.service.harness import audit, eventually, result, submit

receipt = MockArchive.receipt


def reported(http, job):
    return eventually(lambda: http.get(job).json()["report"] == "stored", 30)


@pytest.fixture
def send(archive, tmp_path):
    """Stores an instance, as the service stores a report."""
    file = tmp_path / "series/level-2.dcm"
    return lambda settings=archive.settings: pacs.store(settings, file.read_bytes(), dcmread(file).SOPInstanceUID)


def test_an_outage_or_half_a_series_only_delays_a_job(start, archive):
    archive.retrievals = [(503, b""), (200, archive.first_level_only), (200, archive.whole[:-999])]
    with start(archive=archive.settings) as http:
        assert result(http, submit(http, json=UIDS))["biomarkers"]["ER"]["call"] == "positive"
    assert archive.asked == ["/web/studies/1.2.3/series/1.2.3.4"] * 4


@pytest.mark.parametrize(
    ("answers", "uids", "words"),
    [
        ([(503, b"")] * 6, UIDS, "answered 503. It was tried 6 times"),
        ([(401, b"")] * 6, UIDS, "wrong or have expired. It was tried 6 times"),
        ([(302, b"")], UIDS, "answered 302"),
        ([(200, b"--B!<html>")], UIDS, "not DICOMweb"),
        ([], UIDS | {"series_uid": "1.2.9"}, "another series"),
    ],
)
def test_an_archive_that_does_not_give_the_series_means_no_result(start, archive, answers, uids, words):
    archive.retrievals = list(answers)
    with start(archive=archive.settings) as http:
        answer = result(http, submit(http, json=uids))
    assert (answer["reason"], len(archive.asked), archive.received) == ("not_retrieved", len(answers) or 1, [])
    assert words in answer["message"]


def test_a_report_is_sent_again_until_it_is_stored_even_after_a_restart(start, archive):
    archive.stores = [(503, b"")] * 999
    with start(archive=archive.settings) as http:
        job = submit(http, json=UIDS)
        eventually(lambda: archive.received)
        assert http.get(job).json()["report"] == "pending"
        assert "greyzone_reports_pending 1.0" in http.get("/metrics").text
    archive.stores = [(409, b""), (202, b'{"00081198": {"Value": [{}]}}')]
    before = len(archive.received)
    with start(archive=archive.settings) as http:
        eventually(lambda: http.get(job).json()["report"] == "stored")
    assert len(archive.received) == before + 3
    assert len({report.SOPInstanceUID for report in archive.received}) == 1


def test_reports_can_be_kept_out_of_the_archive(start, archive):
    with start(archive=Archive(archive.settings.url, store_reports=False)) as http:
        job = submit(http, json=UIDS)
        assert result(http, job)["status"] == "scored"
        assert http.get(job).json()["report"] is None
    assert archive.received == []


@pytest.mark.parametrize(
    "answer",
    [
        (200, b""),
        receipt(200, stored=True),
        receipt(202, stored=True),
        receipt(202, stored=True, in_array=True),
        receipt(409, failure=45070),
        receipt(409, failure=0x0111, in_array=True),
        receipt(202, failure=45070),
    ],
)
def test_these_answers_mean_stored(archive, send, answer):
    archive.stores = [answer]
    send()
    assert archive.stores == []


@pytest.mark.parametrize(
    "answer",
    [
        (202, b""),
        (202, b"{}"),
        (202, b"[1, 2]"),
        (202, b'{"00081199": {"vr": "SQ"}}'),
        (202, b'{"00081199": 7}'),
        (204, b""),
        (409, b""),
        (200, b"<html>Sign in</html>", {"Content-Type": "text/html; charset=utf-8"}),
        receipt(200, failure=0x0110),
        receipt(202, failure=0xA700),
        receipt(202, other_failure=0xC000),
        receipt(202, stored=True, uid="1.9"),
        receipt(409, failure=0x0110),
        receipt(409, failure=45071),
        receipt(409, failure=45070, uid="1.9"),
        receipt(409, failure=45070, other_failure=0x0110),
        receipt(400, failure=45070),
    ],
)
def test_these_answers_do_not(archive, send, answer):
    archive.stores = [answer]
    with pytest.raises(pacs.UnavailableError):
        send()


@pytest.mark.parametrize("refusal", [(500, b""), (503, b""), (202, b""), (400, b""), (None, b"")])
def test_a_report_that_is_always_refused_holds_up_no_other(start, archive, refusal):
    def answer(report):
        return refusal if report.SOPInstanceUID == archive.received[0].SOPInstanceUID else (200, b"")

    archive.stores = [answer] * 9999
    with start(archive=archive.settings) as http:
        refused, later = submit(http, json=UIDS), submit(http, json=UIDS)
        assert reported(http, later)
        assert http.get(refused).json()["report"] == "pending"
        assert http.get("/v1/health").status_code == 200


def test_a_report_whose_receipt_was_lost_is_stored_once_the_archive_calls_it_a_duplicate(start, archive, tmp_path):
    archive.stores = [(None, b""), *[receipt(409, failure=45070)] * 99]
    with start(archive=archive.settings) as http:
        assert reported(http, submit(http, json=UIDS))
    assert (len(archive.received), len(audit(tmp_path / "state", "report_stored"))) == (2, 1)


@pytest.mark.parametrize("busy", ["retrievals", "stores"])
def test_no_job_and_no_report_comes_before_retry_after(start, archive, busy):
    setattr(archive, busy, [(429, b"", {"Retry-After": "1"})])
    with start(archive=archive.settings) as http:
        jobs = [submit(http, json=UIDS)]
        eventually(lambda: http.app.state.service.dispatcher._respite.seconds_left)
        refused = len(archive.times) - 1
        jobs.append(submit(http, json=UIDS))
        assert all(reported(http, job) for job in jobs)
    assert archive.times[refused + 1] - archive.times[refused] >= 1


def test_retry_after_is_seconds_or_a_date(archive, send):
    later = formatdate(time.time() + 600, usegmt=True)
    for header, seconds in {"120": 120, later: 600, "soon": 0, "-5": 0, "9" * 400: 86400}.items():
        archive.stores = [(503, b"", {"Retry-After": header})]
        with pytest.raises(pacs.UnavailableError) as refusal:
            send()
        assert refusal.value.retry_after == pytest.approx(seconds, rel=0.1)


def test_netrc_is_never_sent(archive, send, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    send(replace(archive.settings, authorization="Bearer ours"))
    send()
    send(Archive(archive.settings.url.replace("//", "//a:b@")))
    assert archive.authorizations == ["Bearer ours", None, "Basic YTpi"]


def test_an_expired_token_only_delays_a_job_and_its_report(start, archive, tmp_path, caplog):
    file = tmp_path / "token"
    file.write_text("first-secret\n")
    archive.required = "Bearer second-secret"

    def expire(_):
        archive.required = "Bearer third-secret"
        return 401, b""

    archive.stores = [expire]
    with start(archive=replace(archive.settings, token_file=file), retry_seconds=0.2) as http:
        job = submit(http, json=UIDS)
        eventually(lambda: archive.authorizations)
        file.write_bytes(b"\xef\xbb\xbfsecond-secret\r\n")
        assert result(http, job)["status"] == "scored"
        eventually(lambda: archive.received)
        file.unlink()
        eventually(lambda: "cannot be read" in caplog.text)
        file.write_text("Bearer third-secret")
        assert reported(http, job)
    assert "-secret" not in caplog.text


@pytest.mark.parametrize(
    ("content", "authorization", "words"),
    [(b"", None, "one token"), (b'{"a": "secret"}', None, "one token"), (b"secret", "Basic secret", "not both")],
)
def test_unusable_credentials_stop_the_start_and_are_not_shown(start, archive, tmp_path, content, authorization, words):
    (tmp_path / "token").write_bytes(content)
    settings = replace(archive.settings, token_file=tmp_path / "token", authorization=authorization)
    with pytest.raises(InputError, match=words) as refusal, start(archive=settings):
        pass
    assert "secret" not in str(refusal.value).replace(str(tmp_path), "")

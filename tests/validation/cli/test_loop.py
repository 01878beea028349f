"""From a study to the service, and from the service's results back to a study. The slides are synthetic."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import validation
from device import open_bundle
from device.service import server
from tests.device.bundles import tiny_bundle
from tests.device.service.harness import Server, result, submit
from tests.device.slides import EOSIN, HAEMATOXYLIN, tissue, write_slide
from tests.validation.gate import greyzone
from tests.validation.studies.routine import monitor, run_baseline, write
from validation.workflow.evidence import evidence_for

STUDIED, ROUTINE = 150, 80
SLIDES = {"file": "study.csv", "id": "id", "path": "path"}


def slide(folder, number, haematoxylin=1.0):
    nuclei = np.random.default_rng(number).uniform(0.03, 0.47)
    pixels = tissue(128, 192, number, nuclei, (haematoxylin * HAEMATOXYLIN, EOSIN))
    write_slide(folder / f"{number}.svs", pixels)
    return {"id": f"SYN-{number}", "path": f"{number}.svs", "status": "pos" if nuclei > 0.25 else "neg", "site": "Lab"}


def sign(record, key, meaning="approved"):
    assert greyzone("sign", record, "--key", key, "--role", "Quality", "--meaning", meaning)[0] == 0
    return record


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A bundle of ER and PR, and an approved study of its ER."""
    folder = tmp_path_factory.mktemp("lab")
    tiny_bundle(folder / "bundle", ("ER", "PR"))
    cases = pd.DataFrame(slide(folder, number) for number in range(STUDIED))
    stated = {"device": {"bundle": "bundle", "slides": SLIDES}, "biomarkers": {"ER": {"reference": "status"}}}
    for name in ("qa", "stranger"):
        assert greyzone("keygen", folder / name, "--name", name, "--no-passphrase")[0] == 0
    shutil.copytree(run_baseline(folder, cases, **stated), folder / "unsigned")
    sign(folder / "baseline", folder / "qa")
    return folder


def test_a_stain_that_changes_halfway_raises_an_alarm(lab, tmp_path):
    options = ["--evidence", lab / "baseline", "--trust", lab / "qa.pub", "--slides", tmp_path, "--site", "Lab"]
    with Server(lab / "bundle", tmp_path, *options) as running:
        slides = [slide(tmp_path, 1000 + n, 1.0 if n < ROUTINE / 2 else 0.6) for n in range(ROUTINE)]
        jobs = [submit(running.http, json={"path": each["path"]}) for each in slides]
        answer, fhir = result(running.http, jobs[-1]), running.http.get(f"{jobs[-1]}/fhir").json()
        (tmp_path / "results.csv").write_bytes(running.http.get("/v1/export").content)

    record = json.loads((lab / "baseline/views.json").read_text())["manifest.json"]
    assert answer["validation_record"] == record and "No validation was shown for PR." in answer["validation"]
    assert [record in json.dumps(entry) for entry in fhir["entry"][:3]] == [True, True, False]

    protocol = {
        "kind": "monitoring",
        "baseline": str(lab / "baseline"),
        "cases": {"file": "results.csv", "id": "job", "order": "finished", "site": "site"},
        "device": {
            "name": "tiny",
            "version": "1",
            "scores": {"file": "results.csv", "id": "job", "columns": {"ER": "ER_score"}},
        },
    }
    status, _ = greyzone(
        "run", write(tmp_path, "watch", pd.DataFrame(), protocol), "--out", tmp_path / "r", "--no-report"
    )
    first = json.loads((tmp_path / "r/results.json").read_text())["alarms"][0]
    assert (status, first["signal"], first["change"], first["group"]) == (1, "scores", "lower", "Lab")
    assert first["position"] > ROUTINE / 2 and abs(first["began"]["position"] - ROUTINE / 2) < 10
    assert f"/v1/jobs/{first['case_id']}" == jobs[first["position"] - 1]


def changed(record):
    (record / "cases.csv").write_bytes((record / "cases.csv").read_bytes() + b"\n")
    return record


def failed(lab, folder):
    line = {"id": "A", "biomarker": "ER", "metric": "accuracy", "at_least": 0.9999}
    stated = {"bundle": str(lab / "bundle"), "slides": SLIDES | {"folder": str(lab)}}
    cases = pd.read_csv(lab / "study.csv")[:20]
    return run_baseline(folder, cases, device=stated, biomarkers={"ER": {"reference": "status"}}, acceptance=[line])


def quiet(lab, folder):
    cases = pd.DataFrame(slide(folder, 2000 + n) | {"n": n} for n in range(5))
    stated = {"bundle": str(lab / "bundle"), "slides": SLIDES | {"file": "routine.csv"}}
    return monitor(folder, lab / "baseline", cases, device=stated).folder


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (lambda lab, _: lab / "unsigned", "no approval by a trusted key"),
        (lambda lab, to: sign(shutil.copytree(lab / "unsigned", to / "r"), lab / "stranger"), "no approval"),
        (lambda lab, to: sign(shutil.copytree(lab / "unsigned", to / "r"), lab / "qa", "reviewed"), "no approval"),
        (lambda lab, to: sign(shutil.copytree(lab / "baseline", to / "r"), lab / "qa", "rejected"), "rejected by qa"),
        (lambda lab, to: changed(shutil.copytree(lab / "baseline", to / "r")), "cases.csv"),
        (lambda lab, to: sign(failed(lab, to), lab / "qa"), "the verdict is fail"),
        (lambda lab, to: sign(quiet(lab, to), lab / "qa"), "validates nothing"),
        (lambda lab, _: lab / "bundle", "is not a record"),
    ],
)
def test_the_service_does_not_start_on_a_record_that_is_no_evidence(lab, tmp_path, monkeypatch, record, message):
    monkeypatch.delattr(server, "serve")
    status, printed = greyzone("serve", lab / "bundle", "--evidence", record(lab, tmp_path), "--trust", lab / "qa.pub")
    assert (status, message in " ".join(printed.split())) == (2, True), printed


def test_a_suites_fit_of_thresholds_is_no_evidence_and_hides_none(lab, tmp_path):
    fit = {
        "kind": "thresholds",
        "cases": {"file": "fit.csv", "id": "id"},
        "device": {"bundle": str(lab / "bundle"), "slides": SLIDES | {"file": "fit.csv"}},
        "biomarkers": {"PR": {"reference": "status"}},
        "thresholds": {"method": "empirical", "target_accuracy": 0.7},
    }
    cases = pd.DataFrame(slide(tmp_path, 3000 + n) for n in range(40))
    members = {"fit": write(tmp_path, "fit", cases, fit), "study": lab / "study.yaml"}
    needed = [{"id": "R", "text": "It is accurate.", "evidence": {"study": "A"}}]
    suite = {"kind": "suite", "id": "S", "title": "S", "members": members, "requirements": needed}
    run = validation.run(suite, tmp_path / "suite", report=False)
    found = evidence_for(lab / "bundle", sign(run.folder, lab / "qa"), [lab / "qa.pub"])
    assert (found.biomarkers, found.bundle_digest) == (["ER"], open_bundle(lab / "bundle").digest)


def test_nor_with_another_bundle_or_half_of_the_options(lab, tmp_path, monkeypatch):
    monkeypatch.delattr(server, "serve")
    evidence, trust = ["--evidence", lab / "baseline"], ["--trust", lab / "qa.pub"]
    other = tiny_bundle(tmp_path / "other", ("ER", "PR"), thresholds=(0.4, 0.6)).folder
    for arguments, message in [
        ([other, *evidence, *trust], "not the bundle that study tested"),
        ([lab / "bundle", *evidence], "needs --trust"),
        ([lab / "bundle", *trust], "needs --evidence"),
    ]:
        status, printed = greyzone("serve", *arguments)
        assert (status, message in " ".join(printed.split())) == (2, True), printed

import shutil
import subprocess
import sys

import pytest

import device
import validation
from device.bundle import open_bundle
from device.early import EarlyCalls
from device.errors import InputError
from tests.device.bundles import tiny_bundle
from tests.device.slides import tissue, write_slide
from tests.validation.study import FITTED, read_rows, write_rows, write_study

COUNT = 16


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A bundle and slides. The first slide declares no resolution, and the last case has no slide."""
    folder = tmp_path_factory.mktemp("lab")
    tiny_bundle(folder / "bundle")
    for n in range(COUNT):
        write_slide(folder / f"{n}.svs", tissue(192, 192, n, 0.45 if n % 2 else 0.05), mpp=0.5 if n else None)
    return folder


@pytest.fixture(autouse=True)
def scored(tmp_path, monkeypatch):
    """The names of the slides that reach the device, from an empty cache."""
    monkeypatch.setenv("GREYZONE_CACHE", str(tmp_path / "cache"))
    names, predict = [], device.predict_slide
    monkeypatch.setattr(
        device, "predict_slide", lambda b, slide, *rest: names.append(slide.name) or predict(b, slide, *rest)
    )
    return names


def protocol(folder, lab, changes=None, bundle=None, paths=None, prefix="c", mpp=""):
    cases = [{"id": f"{prefix}{n:02}", "er": "pos" if n % 2 else "neg", "lab": "A"} for n in range(COUNT + 1)]
    table = {"file": "slides.csv", "id": "id", "path": "path", "mpp": "mpp"}
    on_slides = {"device": {"bundle": str(bundle or lab / "bundle"), "slides": table}, "cases.site": "lab"}
    path = write_study(folder, {"biomarkers.ER.thresholds": None, **on_slides, **(changes or {})}, cases)
    slides = [{"id": cases[n]["id"], "path": (paths or {}).get(n, lab / f"{n}.svs"), "mpp": mpp} for n in range(COUNT)]
    write_rows(folder / "slides.csv", slides)
    return path


def run(folder, *arguments, report=False, **options):
    return validation.run(protocol(folder, *arguments, **options), folder / "record", report=report)


def test_a_study_gives_the_devices_own_calls_and_keeps_no_results(tmp_path, lab):
    finished = run(tmp_path, lab)
    rows, model = read_rows(finished.folder / "cases.csv"), device.load(lab / "bundle")
    for n in (1, 2):
        direct = model.predict(lab / f"{n}.svs").biomarkers["ER"]
        assert (float(rows[n]["score"]), rows[n]["call"]) == (direct.score, direct.call)
    found = finished.results.biomarkers["ER"]
    assert found.no_results == {"no_resolution": 1, "not_listed": 1}
    assert (found.counts.total, found.counts.tp, found.counts.tn) == (17, 8, 7)
    assert finished.results.devices[0].digest == model.digest and finished.results.synthetic
    assert [row.outcome for row in finished.results.gallery] == ["TP"] * 3 + ["TN"] * 3


def test_the_cache_is_by_content_and_resolution_and_never_by_thresholds(tmp_path, lab, scored):
    first = run(tmp_path / "a", lab)
    assert len(scored) == COUNT
    other = run(tmp_path / "b", lab, {"biomarkers.ER.thresholds": {"negative": 0.3}})
    assert len(scored) == COUNT and other.results.biomarkers["ER"].counts.tp == 0
    assert open_bundle(other.folder / "bundle").manifest.parent == first.results.devices[0].digest
    run(tmp_path / "c", lab, paths={3: write_slide(tmp_path / "3.svs", tissue(192, 192, 99))})
    assert scored[COUNT:] == ["3.svs"]
    next((tmp_path / "cache/scores").rglob("*.safetensors")).write_bytes(b"cut short")
    assert run(tmp_path / "d", lab).results == first.results
    assert run(tmp_path / "e", lab, mpp="0.5").results.quality.outcomes == {"scored": COUNT}


def test_fitted_thresholds_make_a_child_that_remembers_its_cases(tmp_path, lab):
    fitted = run(tmp_path / "fit", lab, FITTED)
    child, (tested,) = open_bundle(fitted.folder / "bundle"), fitted.results.devices
    assert (tested.digest, tested.parent) == (child.digest, open_bundle(lab / "bundle").digest)
    assert child.manifest.biomarkers["ER"].thresholds == fitted.results.biomarkers["ER"].thresholds
    with pytest.raises(InputError, match=r"thresholds of ER was developed on \d test cases"):
        run(tmp_path / "again", lab, bundle=child.folder)
    with pytest.raises(InputError, match="slides identical to those of the test cases other"):
        run(tmp_path / "renamed", lab, bundle=child.folder, prefix="other")


def test_page_one_names_what_a_bundle_scores_and_the_study_does_not_test(tmp_path, lab):
    bundle = tiny_bundle(tmp_path / "both", ("ER", "PR"))
    caveats = run(tmp_path / "study", lab, bundle=bundle.folder).results.caveats
    assert "The verdict does not cover PR, which the bundle also scores." in caveats


def test_copies_of_one_slide_are_no_evidence(tmp_path, lab):
    copies = {n: shutil.copy(lab / f"{1 + (n + 1) % 2}.svs", tmp_path / f"copy{n}.svs") for n in range(COUNT)}
    assert "byte-identical slides" in run(tmp_path / "fixed", lab, paths=copies).results.failures[0]
    with pytest.raises(InputError, match="slides identical"):
        run(tmp_path / "fitted", lab, FITTED, paths=copies)


def test_a_missing_slide_is_an_error_and_no_lower_trr(tmp_path, lab):
    with pytest.raises(InputError, match=r"1 slide cannot be found: .*gone\.svs"):
        run(tmp_path, lab, paths={2: "gone.svs"})


def test_early_calls_are_replayed(tmp_path, lab):
    bundle = tiny_bundle(tmp_path / "early", early_calls=EarlyCalls(risk=0.01))
    rows = read_rows(run(tmp_path / "study", lab, bundle=bundle.folder).folder / "cases.csv")
    live = device.load(bundle.folder).predict(lab / "1.svs", device.FAST).biomarkers["ER"]
    assert (rows[1]["call"], int(rows[1]["early_tiles"])) == (live.call, live.tiles)


def test_a_killed_study_resumes_to_the_same_results(tmp_path, lab, scored, monkeypatch):
    path = protocol(tmp_path, lab, FITTED)
    dies_halfway = f"""
import itertools, os, device, validation
predict, count = device.predict_slide, itertools.count()
device.predict_slide = lambda *arguments: predict(*arguments) if next(count) < 8 else os.kill(os.getpid(), 9)
validation.run({str(path)!r}, {str(tmp_path / "record")!r})"""
    assert subprocess.run([sys.executable, "-c", dies_halfway]).returncode == -9
    assert not (tmp_path / "record").exists()
    resumed = validation.run(path, tmp_path / "record")
    after_the_kill = len(scored)
    monkeypatch.setenv("GREYZONE_CACHE", str(tmp_path / "empty"))
    whole = validation.run(path, tmp_path / "whole", report=False)
    assert len(scored) - after_the_kill == after_the_kill + 8
    assert (resumed.folder / "results.json").read_bytes() == (whole.folder / "results.json").read_bytes()
    assert (resumed.folder / "report.pdf").read_bytes().startswith(b"%PDF")

"""What a release has written, every later one opens. The numbered folders are synthetic, and are never made again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

import device
import validation
from tests.device.slides import write_slide
from tests.validation.gate import greyzone
from validation.record.ledger import read_ledger
from validation.record.study_cases import StudyCases
from validation.workflow.verify import report

FORMATS = Path(__file__).parent
TRAINING_CASES = ("007", "S24/0006", "TCGA-ZX-A001", "TCGA-ZX-A002-01", "TCGA-ZX-A003-01Z-00-DX1", "TCGA.ZX.A004")


def each(name, *patterns):
    found = sorted(path for pattern in patterns for path in FORMATS.glob(pattern) if path.is_dir())
    return pytest.mark.parametrize(name, found, ids=lambda path: path.relative_to(FORMATS).as_posix())


each_format = each("stored", "[0-9]*")


@each("record", "[0-9]*/record", "[0-9]*/records/*")
def test_a_record_verifies_is_approved_and_renders(record, tmp_path):
    stored = FORMATS / record.relative_to(FORMATS).parts[0]
    found = validation.verify(record, trust=[stored / "key.pub", stored / "keys/plain.key.pub"])
    assert found.problems == [] and found.approved
    assert found.verdict == ("fail" if record.name in ("clinical-failed", "robustness", "selection") else "pass")
    report(record, tmp_path / "report.html")
    assert found.hash in (tmp_path / "report.html").read_text(encoding="utf-8")


@each_format
@pytest.mark.parametrize("key", ["plain.key", "encrypted.key"])
def test_a_stored_key_signs_a_stored_record(stored, key, tmp_path, monkeypatch):
    monkeypatch.setenv("GREYZONE_PASSPHRASE", "synthetic")
    record = shutil.copytree(stored / "record", tmp_path / "record")
    assert greyzone("sign", record, "--key", stored / "keys" / key, "--role", "QA", "--meaning", "approved")[0] == 0
    assert validation.verify(record, trust=[stored / "keys" / f"{key}.pub"]).approved


@each("study", "[0-9]*/studies/*")
def test_a_lock_still_holds_its_protocol(study, tmp_path):
    protocol = shutil.copytree(study, tmp_path / "study") / "protocol.yaml"
    assert greyzone("check", protocol)[0] == 0
    protocol.write_text(protocol.read_text().replace("title: ", "title: Not "))
    status, printed = greyzone("check", protocol)
    assert (status, "is not as it was locked" in printed) == (2, True)


@each_format
def test_a_bundle_still_knows_its_training_cases(stored):
    bundle = stored / "studies/clinical-bundle/bundle"
    assert validation.verify(bundle, trust=[stored / "keys/plain.key.pub"]).approved
    network = device.open_bundle(bundle).manifest.uses("ER", cases=[*TRAINING_CASES, "TCGA-ZX-A009"])[0]
    assert network.cases == TRAINING_CASES


@each_format
def test_the_bundle_verifies_and_scores(stored, tmp_path):
    assert validation.verify(stored / "bundle", trust=[stored / "key.pub"]).approved
    model = device.load(stored / "bundle")
    assert model.predict(write_slide(tmp_path / "slide.svs")).status == "scored"
    assert model.manifest.uses("ER", cases=["SYN-1", "SYN-2"])[0].cases == ("SYN-1",)


@each_format
def test_the_ledger_is_read(stored, tmp_path):
    (use,), _ = read_ledger(Path(shutil.copy(stored / "ledger.jsonl", tmp_path))).uses()
    assert (use.protocol, use.verdict) == ("FORMAT-1", "pass")


@each("record", "[0-9]*/records/*")
def test_the_ledger_holds_the_run_of_each_record(record, tmp_path, monkeypatch):
    monkeypatch.setenv("GREYZONE_LEDGER", shutil.copy(record.parents[1] / "studies/ledger.jsonl", str(tmp_path)))
    assert greyzone("ledger", record)[0] == 0


@each_format
@pytest.mark.parametrize(
    "case", [*TRAINING_CASES, "TCGA-ZX-A001-11A", "tcga.zx.a001", "TCGA-ZX-A004", "TCGA-ZX-A005-01"]
)
def test_a_bundle_still_stops_on_its_training_cases(stored, case, tmp_path):
    study = shutil.copytree(stored / "studies/clinical-bundle", tmp_path / "study")
    (study / "protocol.lock.json").unlink()
    tested = pd.read_csv(stored / "records/clinical-bundle/cases.csv").query("set == 'test'")["case_id"].iloc[0]
    for table in study.rglob("*.csv"):
        pd.read_csv(table, dtype=str).replace({tested: case}).to_csv(table, index=False)
    fitting = yaml.safe_load((study / "protocol.yaml").read_text())
    fitting.pop("split")
    (study / "protocol.yaml").write_text(yaml.safe_dump(fitting | {"thresholds": {"method": "fixed"}}))
    status, printed = greyzone("check", study / "protocol.yaml")
    assert (status, "test-cases-leaked" in printed, case in printed) == (2, True, True)


@each_format
@pytest.mark.parametrize("spelling", ["TCGA-ZZ-{:04}", "TCGA.ZZ.{:04}", "TCGA-ZZ-{:04}-01A"])
def test_the_ledger_still_shows_earlier_use(stored, spelling, tmp_path):
    tested = pd.read_csv(stored / "records/clinical/cases.csv").query("set == 'test'")["case_id"].unique()
    ids = [spelling.format(int(case[-4:])) for case in [*tested, "9999"]]
    ledger = read_ledger(Path(shutil.copy(stored / "studies/ledger.jsonl", tmp_path)))
    assert ledger.uses(StudyCases(pd.DataFrame({"case_id": ids, "set": "test"})))[1] == len(tested)


def test_the_first_releases_bundle_keeps_its_digest_and_its_scores(tmp_path):
    """The figures are those that 0.1.0 gave."""
    model = device.load(Path(__file__).parent / "1/bundle")
    result = model.predict(write_slide(tmp_path / "slide.svs"))
    assert model.digest == "1c20571199064a64ddcaf69b784429a6b7b8d1a24031cdbdad0c8d282c79647d"
    assert result.biomarkers["ER"].score == pytest.approx(0.5912998, abs=1e-6)
    assert result.tile_scores.scores["ER"][:3] == pytest.approx([0.5888145, 0.5924489, 0.5925866], abs=1e-6)

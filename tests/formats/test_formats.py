"""What a release has written, every later one opens. The numbered folders are synthetic, and are never made again."""

import shutil
from pathlib import Path

import pytest

import device
import validation
from tests.device.slides import write_slide
from validation.record.ledger import read_ledger
from validation.verification import report

each_format = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name
)


@each_format
def test_the_record_verifies_and_renders(stored, tmp_path):
    found = validation.verify(stored / "record", trust=[stored / "key.pub"], passed=True)
    assert found.problems == [] and found.approved
    report(stored / "record", tmp_path / "report.html")
    assert found.hash in (tmp_path / "report.html").read_text(encoding="utf-8")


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

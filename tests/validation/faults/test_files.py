"""Synthetic studies whose files were once misread or refused, each beside a sound control."""

from pathlib import Path

import pytest

import validation
from device.errors import InputError

HERE = Path(__file__).parent


def run(folder, name, out):
    return validation.run(HERE / folder / f"{name}.yaml", out / name, report=False)


@pytest.mark.parametrize(("folder", "message"), [("formulas", "cell D2: "), ("ditto-marks", "rows 21 to 32: ")])
def test_a_fault_stops_the_study_and_is_named(tmp_path, folder, message):
    assert run(folder, "control", tmp_path).passed
    with pytest.raises(InputError, match=message):
        run(folder, "fault", tmp_path)


@pytest.mark.parametrize("folder", ["merged-cells", "spss", "unicode-text", "gzip"])
def test_a_saved_form_gives_the_cases_of_the_control(tmp_path, folder):
    control, saved = (run(folder, name, tmp_path) for name in ("control", "saved"))
    assert control.passed and saved.results.criteria == control.results.criteria
    assert (saved.folder / "cases.csv").read_bytes() == (control.folder / "cases.csv").read_bytes()


def test_a_flawless_model_with_two_scores_gets_a_guarantee(tmp_path):
    assert run("tied-scores", "control", tmp_path).passed

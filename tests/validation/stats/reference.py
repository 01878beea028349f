"""Results computed in R, with their inputs and tolerances."""

import json

import pytest


def cases(data, kind):
    """Each case of a kind as its input and what is expected, the latter ready to compare with `==`."""
    everything = json.loads((data / "reference" / "statistics.json").read_text())["cases"]
    found = [case for case in everything if case["kind"] == kind]
    assert found
    return [
        (case["input"], {key: _near(key, value, case["tolerance"]) for key, value in case["expected"].items()})
        for case in found
    ]


def _near(key, value, tolerance):
    tiny_p = key == "p_value" and value < 1e-6
    return None if value is None else pytest.approx(value, rel=tolerance, abs=0 if tiny_p else tolerance)

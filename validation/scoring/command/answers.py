"""What a program's reply means for each biomarker."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from device.errors import InputError
from validation.cohort.sheet import Sheet
from validation.endpoints.endpoint import Endpoint
from validation.wording import did_you_mean

Answer = Mapping[str, float | str]
"""A `call`, or a `score` with any further numbers that the endpoint reads. Empty for no result."""


class Interpreter:
    """Reads each answer as its endpoint reads a cell of a table."""

    def __init__(self, biomarkers: Mapping[str, Endpoint], failure_codes: Sequence[float]) -> None:
        self._biomarkers, self._failure_codes = biomarkers, failure_codes
        self._known: dict[tuple[str, str], Answer] = {}

    def read(self, answers: Mapping[str, Any]) -> dict[str, Answer]:
        """Raises an `InputError` for a reply that leaves a biomarker out, or says what its type cannot."""
        if absent := [name for name in self._biomarkers if name not in answers]:
            raise InputError(f'Its answer has no "{absent[0]}".{did_you_mean(absent[0], answers)}')
        for name in self._biomarkers:
            if (key := (name, json.dumps(answers[name]))) not in self._known:
                self._known[key] = self._answer(name, answers[name])
        return {name: self._known[name, json.dumps(answers[name])] for name in self._biomarkers}

    def _answer(self, name: str, value: Any) -> Answer:
        biomarker, numbers = self._biomarkers[name], value if isinstance(value, list) else [value]
        if value is None or value in self._failure_codes:
            return {}
        if isinstance(value, str):
            return {"call": biomarker.read_calls(_sheet({name: value.strip()}), name).iloc[0]}
        if not numbers or any(isinstance(each, bool) or not isinstance(each, int | float) for each in numbers):
            raise InputError(f"Its answer for {name} is {json.dumps(value)[:200]}, and not a number, text or null.")
        cells = {f"{name} {place}" if len(numbers) > 1 else name: repr(each) for place, each in enumerate(numbers, 1)}
        return {answer: read.iloc[0] for answer, read in biomarker.read_scores(_sheet(cells), list(cells)).items()}


def gap(first: Any, second: Any) -> float:
    """How far two replies lie apart. Any difference but one between numbers counts as 1."""
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return max(map(gap, first, second), default=0)
    if isinstance(first, int | float) and isinstance(second, int | float) and math.isfinite(first - second):
        return abs(first - second) / max(1, abs(first))
    return float(json.dumps(first) != json.dumps(second))


def _sheet(cells: Mapping[str, str]) -> Sheet:
    return Sheet(pd.DataFrame([cells], index=pd.MultiIndex.from_tuples([("Its answer", 1)]), dtype=object))

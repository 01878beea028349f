"""`device: {calls}`: a model known only by the calls that it made elsewhere."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

import pandas as pd

from device.errors import InputError
from validation.cohort.rules import spelling
from validation.cohort.sheet import Sheet
from validation.cohort.specimens import Reader
from validation.endpoints.endpoint import Endpoint
from validation.protocol.tables import CallTable, CaseTable
from validation.protocol.text import place_of
from validation.scoring.tables import TabledDevice


class CallsDevice(TabledDevice):
    calls: CallTable
    """Calls that were made elsewhere. They need no thresholds."""

    source: ClassVar[str] = "calls"
    has_scores: ClassVar[bool] = False
    makes_calls: ClassVar[bool] = True

    @property
    def table(self) -> CallTable:
        return self.calls

    def reader(self, biomarker: Endpoint) -> Reader:
        meanings = {spelling(raw): str(call) for raw, call in (self.calls.values or {}).items()}

        def read(sheet: Sheet, columns: list[str]) -> dict[str, "pd.Series[str]"]:
            if len(columns) != 1:
                raise InputError(f"{place_of(self.calls.id)}each biomarker takes one column of calls.")
            cells = sheet[columns[0]]
            mapped = cells.map({cell: meanings.get(spelling(cell), cell) for cell in cells.unique()})
            return {"call": biomarker.read_calls(replace(sheet, frame=mapped.to_frame()), columns[0])}

        return read

    def problems(self, biomarkers: Mapping[str, Endpoint], cases: CaseTable | None) -> Iterator[str]:
        yield from super().problems(biomarkers, cases)
        meanings: dict[str, str] = {}
        for raw, call in (self.calls.values or {}).items():
            if meanings.setdefault(spelling(raw), call) != call:
                yield f'{place_of(call)}calls.values gives "{raw}" two meanings.'


DEVICE = CallsDevice

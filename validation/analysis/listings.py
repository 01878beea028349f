"""What `greyzone check` prints, and the parts of it that every cohort has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from validation.analysis.flow import Flow


@dataclass(frozen=True)
class Listing:
    """A table, sentences or both."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, title: str, table: pd.DataFrame) -> "Listing":
        return cls(title, list(table.columns), table.to_numpy().tolist())


def list_cohort(flows: Mapping[str, Flow], values: pd.DataFrame, rows: pd.DataFrame) -> Iterator[Listing]:
    yield Listing.of("Input rows", rows)
    yield Listing.of("Reference values", values.replace({"value": {"": "(empty)"}}))
    steps: dict[str, dict[str, str]] = {}
    for name, flow in flows.items():
        lines = {"read": f"{flow.read:,}"}
        lines |= {f"excluded: {step.reason}": f"{step.cases:,}" for step in flow.excluded if step.exclusion == "rule"}
        lines |= {"included": f"{flow.included:,}"}
        lines |= {f"excluded: {step.reason}": f"{step.cases:,}" for step in flow.excluded if step.exclusion != "rule"}
        for label, text in lines.items():
            steps.setdefault(label, {})[name] = text
    for name, flow in flows.items():
        for label, cases in {"cohort": flow.cohort, **flow.sets}.items():
            steps.setdefault(f"{label} (+/-)", {})[name] = f"{cases.positive:,}/{cases.negative:,}"
    table = [[label, *(texts.get(name, "0") for name in flows)] for label, texts in steps.items()]
    yield Listing("Flow of cases", ["", *flows], table)

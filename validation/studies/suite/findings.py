"""What a suite's members say about its evidence, each alone and together."""

from collections.abc import Iterator, Mapping, Sequence

from validation.findings import Finding, attributed, finding
from validation.record.devices import Tested
from validation.record.tables import Tables
from validation.studies.study import Conclusion
from validation.studies.suite.conflicts import conflicts
from validation.studies.suite.results import Trace


def findings(
    tables: Tables, members: Mapping[str, Conclusion], traces: Sequence[Trace], devices: Sequence[Tested]
) -> Iterator[Finding]:
    for trace in traces:
        if not (trace.evidence or trace.unmet):
            yield finding("requirement-untraced", requirement=trace.id)
        if trace.unmet:
            yield finding("requirement-not-met", requirement=trace.id, criteria=trace.unmet)
        if trace.unsound:
            yield finding("requirement-unsupported", requirement=trace.id, members=trace.unsound)
    if len(devices) > 1:
        yield finding("models-differ")
    yield from conflicts(members)
    own = {name: list(member.results.findings) for name, member in members.items()}
    for name, text in tables["deviations"].itertuples(index=False):
        own[name].append(finding("deviation", text=text))
    yield from attributed(own)

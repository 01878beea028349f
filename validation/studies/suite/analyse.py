"""From the members' results to the suite's."""

import json
from collections.abc import Iterable, Iterator, Mapping

from device.files import safe_name
from device.schema import Frozen
from validation.analysis.criteria import Judgement
from validation.analysis.results import Results
from validation.record.devices import Tested
from validation.record.record import MEMBERS
from validation.record.tables import Tables
from validation.studies.suite.protocol import Requirement, SuiteProtocol
from validation.wording import listed


class Trace(Frozen):
    """A row of the traceability matrix."""

    id: str
    passed: bool
    evidence: list[tuple[str, Judgement]]
    """Member and criterion."""
    reason: str | None


class SuiteResults(Results):
    members: dict[str, Results]
    """What every kind of results has. The rest is in the member's own record."""
    requirements: list[Trace]
    untraced: list[str]
    """Criteria that no requirement cites. They count all the same."""


def analyse(protocol: SuiteProtocol, tables: Tables) -> SuiteResults:
    stored = dict(zip(tables[MEMBERS]["folder"], tables[MEMBERS]["results"], strict=True))
    members = {name: _common(stored[safe_name(name)]) for name in protocol.members}
    traces = [_trace(requirement, members) for requirement in protocol.requirements]
    lines = [(name, line) for name, results in members.items() for line in results.criteria]
    cited = {pair for requirement in protocol.requirements for pair in requirement.cited}
    devices = _devices(members)
    remarks = [(name, text) for name, results in members.items() for text in results.caveats]
    remarks += [(name, f"Deviation: {text}") for name, text in tables["deviations"].itertuples(index=False)]
    return SuiteResults(
        kind=protocol.kind,
        protocol=protocol.id,
        criteria=[line.model_copy(update={"id": f"{name}/{line.id}"}) for name, line in lines],
        failures=[
            *(f"Requirement {trace.id} is not met: {trace.reason}." for trace in traces if not trace.passed),
            *_attributed((name, text) for name, results in members.items() for text in results.failures),
        ],
        caveats=[*(["The members did not all test the same model."] * (len(devices) > 1)), *_attributed(remarks)],
        limitations=list(
            _attributed((name, text) for name, results in members.items() for text in results.limitations)
        ),
        devices=devices,
        synthetic=any(results.synthetic for results in members.values()),
        members=members,
        requirements=traces,
        untraced=[f"{name}/{line.id}" for name, line in lines if (name, line.id) not in cited],
    )


def _common(text: str) -> Results:
    return Results.model_validate(
        {key: value for key, value in json.loads(text).items() if key in Results.model_fields}
    )


def _trace(requirement: Requirement, members: Mapping[str, Results]) -> Trace:
    found = {
        (name, id_): [line for line in members[name].criteria if line.id == id_] for name, id_ in requirement.cited
    }
    reasons = [] if found else ["it has no evidence"]
    if unmet := [
        f"{name}/{id_}" for (name, id_), lines in found.items() if not lines or not all(x.passed for x in lines)
    ]:
        reasons.append(f"{listed(unmet)} failed")
    # A criterion that is met on too few cases, say, shows nothing.
    if unsound := [name for name in requirement.evidence or {} if members[name].failures]:
        reasons.append(f"the evidence of {listed(unsound)} falls short")
    evidence = [(name, line) for (name, _), lines in found.items() for line in lines]
    return Trace(id=requirement.id, passed=not reasons, evidence=evidence, reason="; ".join(reasons) or None)


def _devices(members: Mapping[str, Results]) -> list[Tested]:
    """The models that the members' verdicts are about. If they differ, each has its members' names for a role."""
    models: dict[Tested, list[str]] = {}
    for name, results in members.items():
        for tested in results.devices[:1]:
            models.setdefault(Tested(**tested.model_dump(include={"name", "version", "digest"})), []).append(name)
    return [
        model.model_copy(update={"role": f"device of {listed(names)}"} if len(models) > 1 else {})
        for model, names in models.items()
    ]


def _attributed(sentences: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each sentence once, after the members that it is true of."""
    by_text: dict[str, list[str]] = {}
    for name, text in sentences:
        by_text.setdefault(text, []).append(name)
    return (f"{', '.join(names)}: {text}" for text, names in by_text.items())

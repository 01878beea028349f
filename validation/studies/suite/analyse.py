"""From the members' results to the suite's."""

from collections.abc import Mapping, Sequence

from validation.analysis.results import Results
from validation.protocol.description import DeviceDescription
from validation.record.devices import Tested
from validation.record.tables import Tables
from validation.studies.study import Conclusion
from validation.studies.suite.findings import findings
from validation.studies.suite.protocol import Requirement, SuiteProtocol
from validation.studies.suite.results import MemberResults, SuiteResults, Trace
from validation.wording import listed


def analyse(protocol: SuiteProtocol, tables: Tables, concluded: Mapping[str, Conclusion]) -> SuiteResults:
    members = {str(name): _common(member.results) for name, member in concluded.items()}
    traces = [_trace(requirement, members) for requirement in protocol.requirements]
    lines = [(name, line) for name, results in members.items() for line in results.criteria]
    cited = {pair for requirement in protocol.requirements for pair in requirement.cited}
    devices = _devices(members)
    return SuiteResults(
        kind=protocol.kind,
        protocol=protocol.id,
        criteria=[line.model_copy(update={"id": f"{name}/{line.id}"}) for name, line in lines],
        findings=list(findings(tables, concluded, traces, devices)),
        devices=devices,
        synthetic=any(results.synthetic for results in members.values()),
        members=members,
        cases={str(name): _tested_cases(member.tables) for name, member in concluded.items()},
        requirements=traces,
        untraced=[f"{name}/{line.id}" for name, line in lines if (name, line.id) not in cited],
    )


def _tested_cases(tables: Tables) -> int:
    cases = tables["cases"]
    return cases["case_id"][cases["set"] == "test"].nunique()


def _common(results: Results) -> MemberResults:
    return MemberResults(**{field: getattr(results, field) for field in Results.model_fields})


def _trace(requirement: Requirement, members: Mapping[str, Results]) -> Trace:
    found = {
        (name, id_): [line for line in members[name].criteria if line.id == id_] for name, id_ in requirement.cited
    }
    unmet = [f"{name}/{id_}" for (name, id_), lines in found.items() if not lines or not all(x.passed for x in lines)]
    unsound = [name for name in requirement.evidence or {} if any(each.fails for each in members[name].findings)]
    return Trace(
        id=requirement.id,
        evidence=[(name, line) for (name, _), lines in found.items() for line in lines],
        unmet=unmet,
        unsound=unsound,
        passed=bool(found) and not unmet and not unsound,
    )


def _devices(members: Mapping[str, Results]) -> list[Tested]:
    """The models that the members' verdicts are about. If they differ, each has its members' names for a role."""
    models: dict[Tested, list[str]] = {}
    tested = {name: results.devices[0] for name, results in members.items() if results.devices}
    observed = {(each.name, each.version): each for each in tested.values() if each.known != "named"}
    for name, own in tested.items():
        # A reader study may only name the model that another member tests.
        best = observed.get((own.name, own.version), own) if own.known == "named" else own
        models.setdefault(
            Tested(**best.model_dump(include={"name", "version", "known", "hashed", "digest"})), []
        ).append(name)
    return [
        model.described_as(_described([tested[name] for name in names])).model_copy(
            update={"role": f"device of {listed(names)}"} if len(models) > 1 else {}
        )
        for model, names in models.items()
    ]


def _described(alike: Sequence[Tested]) -> DeviceDescription:
    """Under each heading, what the first member says that says anything."""
    texts = {key: [getattr(each, key) for each in alike] for key in DeviceDescription.model_fields}
    return DeviceDescription(**{key: next(filter(None, said), None) for key, said in texts.items()})

"""The reads are at hand. Only a device whose answers are part of the study has work to do."""

import pandas as pd

from validation.record.devices import Tested
from validation.record.tables import table_of
from validation.record.workspace import BUNDLE, Workspace
from validation.studies.readers.plan import ReadersPlan
from validation.studies.readers.power import list_power
from validation.studies.readers.protocol import NamedDevice, ReadersProtocol


def collect(protocol: ReadersProtocol, plan: ReadersPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    cases = plan.cases.assign(synthetic=plan.cohort.synthetic)
    tables = {"reads": plan.reads, "readers": plan.readers, "values": plan.values, "rows": plan.rows}
    if isinstance(protocol.device, NamedDevice):
        named = Tested(name=str(protocol.device.name), version=str(protocol.device.version), known="named")
        tables["devices"] = table_of([named.described_as(protocol.device.described)])
    if plan.expected:
        power = next(list_power(protocol, plan.expected, plan.grids(protocol)))
        tables["power"] = pd.DataFrame(power.rows, columns=list(power.header))
    if plan.source:
        stated = {name: b.thresholds_of_device for name, b in protocol.biomarkers.items() if b.thresholds_of_device}
        source = plan.source.with_thresholds(stated, None, workspace.folder / BUNDLE)
        tested = source.verified(plan.test)
        tables["thresholds"] = table_of(source.operating_points(protocol.biomarkers))
        cases = cases.join(source.score(plan.test, workspace.scheduler).drop(columns=plan.cases.columns))
        tables["devices"] = table_of([source.after_scoring(tested)])
    return tables | {"cases": cases}

"""The cases or sites that a model is declared to have been developed on."""

from collections.abc import Sequence

from validation.cohort.cells import read_ids
from validation.cohort.inputs import Inputs
from validation.cohort.rules import broken_rules
from validation.cohort.sheet import read_sheet
from validation.protocol.tables import Table


def read_training_ids(given: Sequence[str] | Table, inputs: Inputs) -> list[str]:
    if isinstance(given, Table):
        sheet = read_sheet(given, [], inputs)
        return read_ids(sheet.where(broken_rules(sheet, given) == ""), given).tolist()
    # Without brackets YAML reads `A2, D8` as one name, so its parts count too.
    return [item for name in given for item in dict.fromkeys([name, *map(str.strip, name.split(","))]) if item]

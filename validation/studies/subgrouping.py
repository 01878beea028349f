"""A trial of a device against references, whose results are also given for groups of cases."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
from pydantic import Field

from validation.cohort.groups import in_order
from validation.endpoints.endpoint import Referenced
from validation.protocol.cohort import EachSubgroup, Factor
from validation.protocol.criteria import unknown_name
from validation.protocol.fields import Name
from validation.studies.sizing import SizedProtocol
from validation.studies.trial import TrialProtocol


class SubgroupedProtocol(TrialProtocol, SizedProtocol):
    biomarkers: Mapping[str, Referenced]
    subgroups: dict[Name, Factor] = {}
    """Factors by which performance is broken down."""
    smallest_subgroup: int = Field(20, ge=1)
    """Groups with fewer test cases are marked as too small to judge."""

    def subgroups_of(self, test: pd.DataFrame, factor: str) -> dict[str, pd.DataFrame]:
        """In the report's order."""
        members = test.groupby(f"group:{factor}").indices
        order = in_order(map(str, members), self.subgroups[factor])
        return {group: test.take(np.asarray(members[group])) for group in order}

    def subgroup_problems(self, demands: Iterable[EachSubgroup | None]) -> Iterator[str]:
        for name in (name for each in demands if each for name in each.of):
            yield from unknown_name(name, "a factor under subgroups", self.subgroups)
        for name, factor in self.subgroups.items():
            yield from factor.problems(name, self.biomarkers)

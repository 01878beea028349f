"""`kind: selection`: train a grid of models, compare them by a stated rule, and freeze the winners."""

from validation.protocol.selection import SelectionProtocol
from validation.studies.selection.analyse import analyse
from validation.studies.selection.collect import collect
from validation.studies.selection.plan import describe, plan
from validation.studies.selection.results import SelectionResults
from validation.studies.selection.samples import samples
from validation.studies.study import Study

STUDY = Study(SelectionProtocol, SelectionResults, plan, describe, collect, analyse, samples)

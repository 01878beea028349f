"""`kind: comparison`: is a candidate no worse than the versions before it?"""

from validation.studies.comparison.analyse import analyse
from validation.studies.comparison.collect import collect
from validation.studies.comparison.plan import describe, plan, power
from validation.studies.comparison.protocol import ComparisonProtocol
from validation.studies.comparison.samples import write_samples
from validation.studies.study import Study

STUDY = Study(ComparisonProtocol, plan, describe, collect, analyse, write_samples, power)

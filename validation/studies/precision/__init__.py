"""`kind: precision`: does a case get the same call each time it is scanned?"""

from validation.studies.precision.analyse import analyse
from validation.studies.precision.collect import collect
from validation.studies.precision.plan import describe, plan
from validation.studies.precision.protocol import PrecisionProtocol
from validation.studies.precision.samples import write_samples
from validation.studies.study import Study

STUDY = Study(PrecisionProtocol, plan, describe, collect, analyse, write_samples)

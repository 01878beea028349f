"""`kind: suite`. Each member's record is written into the suite's, whose results follow from theirs."""

from validation.studies.study import Composite
from validation.studies.suite.analyse import analyse
from validation.studies.suite.collect import collect
from validation.studies.suite.plan import describe, plan
from validation.studies.suite.protocol import SuiteProtocol
from validation.studies.suite.samples import write_samples

STUDY = Composite(SuiteProtocol, plan, describe, collect, analyse, write_samples)

"""`kind: robustness`: how far can slides stray before calls change?"""

from validation.studies.robustness.analyse import analyse
from validation.studies.robustness.collect import collect
from validation.studies.robustness.plan import describe, plan
from validation.studies.robustness.protocol import RobustnessProtocol
from validation.studies.robustness.samples import write_samples
from validation.studies.study import Study

STUDY = Study(RobustnessProtocol, plan, describe, collect, analyse, write_samples)

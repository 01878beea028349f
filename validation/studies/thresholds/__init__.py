"""`kind: thresholds`: a fit on all cases, for other studies to test."""

from validation.studies.study import Study
from validation.studies.thresholds.analyse import analyse
from validation.studies.thresholds.collect import collect
from validation.studies.thresholds.plan import describe, plan
from validation.studies.thresholds.protocol import ThresholdsProtocol
from validation.studies.thresholds.samples import write_samples

STUDY = Study(ThresholdsProtocol, plan, describe, collect, analyse, write_samples)

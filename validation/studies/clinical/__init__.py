"""`kind: clinical`: a device's calls against a reference."""

from validation.studies.clinical.analyse import analyse
from validation.studies.clinical.collect import collect
from validation.studies.clinical.plan import describe, plan, power
from validation.studies.clinical.protocol import ClinicalProtocol
from validation.studies.clinical.samples import write_samples
from validation.studies.study import Study

STUDY = Study(ClinicalProtocol, plan, describe, collect, analyse, write_samples, power)

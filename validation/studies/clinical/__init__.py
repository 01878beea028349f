"""`kind: clinical`: a device's calls against reference labels."""

from validation.studies.clinical.analyse import analyse
from validation.studies.clinical.collect import collect
from validation.studies.clinical.describe import describe
from validation.studies.clinical.plan import plan
from validation.studies.clinical.protocol import ClinicalProtocol
from validation.studies.clinical.results import ClinicalResults
from validation.studies.clinical.samples import write_samples
from validation.studies.study import Study

STUDY = Study(ClinicalProtocol, ClinicalResults, plan, describe, collect, analyse, write_samples)

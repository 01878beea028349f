"""`kind: readers`: how do pathologists do with the device and without it, and how well do they agree?"""

from validation.studies.readers.analyse import analyse
from validation.studies.readers.collect import collect
from validation.studies.readers.plan import describe, plan, power
from validation.studies.readers.protocol import ReadersProtocol
from validation.studies.readers.samples import write_samples
from validation.studies.study import Study

STUDY = Study(ReadersProtocol, plan, describe, collect, analyse, write_samples, power)

"""`kind: monitoring`: does a device in routine use still answer as it did in its clinical study?"""

from validation.studies.monitoring.analyse import analyse
from validation.studies.monitoring.collect import collect
from validation.studies.monitoring.plan import describe, plan
from validation.studies.monitoring.protocol import MonitoringProtocol
from validation.studies.monitoring.samples import write_samples
from validation.studies.study import Study

STUDY = Study(MonitoringProtocol, plan, describe, collect, analyse, write_samples)

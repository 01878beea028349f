"""`kind: suite`. Each member's record is written into the suite's, whose results follow from theirs."""

from pathlib import Path

from validation.studies.starters import write_starter
from validation.studies.study import Study
from validation.studies.suite.analyse import SuiteResults, analyse
from validation.studies.suite.plan import collect, describe, plan
from validation.studies.suite.protocol import SuiteProtocol


def write_samples(folder: Path) -> None:
    for kind in ("clinical", "precision"):
        write_starter(kind, folder / kind)


STUDY = Study(SuiteProtocol, SuiteResults, plan, describe, collect, analyse, write_samples)

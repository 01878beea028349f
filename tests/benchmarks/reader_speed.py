"""How long a reader study takes: its analysis alone, and the whole command on a large one."""

import os
import resource
import tempfile
import time
from pathlib import Path

from tests.benchmarks.timing import apart, cost
from tests.validation.studies.reader_studies import criterion, run_readers, synthetic_reads, write_readers
from validation.record.record import read_tables
from validation.studies.readers.analyse import analyse

RATINGS = {
    "reads.calls": None,
    "reads.scores": {"ER": "score"},
    "biomarkers.ER.thresholds": {"negative": 0, "positive": 0.0001},
    **criterion("auc", margin=0),
}


def write_large(folder):
    write_readers(folder, RATINGS, synthetic_reads(50, 5000))


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["GREYZONE_LEDGER"] = str(folder / "ledger.jsonl")
        run = run_readers(folder / "small", RATINGS, synthetic_reads(16, 527))
        tables, start = read_tables(run.folder), time.process_time()
        for _ in range(5):
            analyse(run.protocol, tables)
        print(f"16 readers, 527 cases, the analysis of all metrics: {(time.process_time() - start) / 5:.3f} s of CPU")
        apart(write_large, folder)
        for options in (["--no-report"], []):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            taken = cost(["run", "protocol.yaml", *options], folder)
            used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            print(f"50 readers, 5,000 cases, greyzone run {' '.join(options)}: {taken}, {used:.1f} s of CPU")


if __name__ == "__main__":
    main()

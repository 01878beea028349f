"""Kill `lock`, `run`, `sign` and `report` at random moments, and let their writes fail as on a full disk.

Whatever is left must be whole or absent, and the same command must then finish.
Usage: python -m tests.benchmarks.interruptions [TRIALS]
"""

import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.validation.gate import BARE, PROTOCOL, QUICK, greyzone, write_gate
from validation.record.ledger import read_ledger
from validation.record.lock import read_lock
from validation.verification import verify

COMMANDS = {
    "lock": ["lock", "protocol.yaml", "--first-use"],
    "run": ["run", "protocol.yaml", "--out", "record", "--no-report"],
    "sign": ["sign", "record", "--key", "key", "--role", "QA", "--meaning", "approved"],
    "report": ["report", "record", "--out", "report.pdf"],
}
WRITING = ("os.mkdir", "os.rename", "os.remove", "os.rmdir")


def at_a_random_time(seconds, _, rng):
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # which ends the process as abruptly as SIGKILL
    signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-4, seconds))


def between_two_writes(_, writes, rng):
    left = iter(range(rng.randrange(writes)))
    on_write(lambda: next(left, None) is None and os.kill(os.getpid(), signal.SIGKILL))


def with_no_room(*arguments):
    """A write that passes this size is cut short, and then fails."""
    size = int(2 ** arguments[-1].uniform(4, 14))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def on_write(action):
    def hook(event, arguments):
        if event in WRITING or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            action()

    sys.addaudithook(hook)


def interrupted(command, fault):
    """The exit status of the command in a process of its own, negative if it was killed."""
    if not (child := os.fork()):
        status = 3
        try:
            fault()
            status = greyzone(*command)[0]
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def assert_whole_or_absent(pdf):
    read_ledger(Path("ledger"))
    if Path("protocol.lock.json").exists():
        read_lock(Path("protocol.lock.json"))
    if Path("record").exists():
        found = verify("record")
        assert found.passed, found.problems
        assert found.record.manifest.lock.status == "prespecified"
        assert found.record.manifest.history.entry in read_ledger(Path("ledger")).entries
    assert not Path("report.pdf").exists() or Path("report.pdf").read_bytes() == pdf


def main(trials):
    rng, root, writes = random.Random(0), Path.cwd(), []
    os.environ["GREYZONE_LEDGER"] = "ledger"
    os.chdir(write_gate(root / "state", text=PROTOCOL + QUICK, template=BARE).parent)
    greyzone("keygen", "key", "--name", "QA", "--no-passphrase")
    on_write(lambda: writes.append(1))
    for name, command in COMMANDS.items():
        before = shutil.copytree(root / "state", root / f"before-{name}")
        os.chdir(shutil.copytree(before, root / f"warm-{name}"))
        greyzone(*command)
        os.chdir(root / "state")
        writes.clear()
        start = time.perf_counter()
        assert greyzone(*command)[0] == 0
        extent, stopped = (time.perf_counter() - start, len(writes)), 0
        pdf = Path("report.pdf").read_bytes() if name == "report" else None
        for trial in range(trials):
            os.chdir(shutil.copytree(before, root / f"{name}-{trial}"))
            fault = (at_a_random_time, between_two_writes, with_no_room)[trial % 3]
            status = interrupted(command, partial(fault, *extent, random.Random(rng.random())))
            assert status in (0, 2, -signal.SIGKILL, -signal.SIGALRM), (name, status)
            stopped += status != 0
            assert_whole_or_absent(pdf)
            if not ("--out" in command and Path(command[3]).exists()):
                assert greyzone(*command)[0] == 0
            assert_whole_or_absent(pdf)
            assert name != "sign" or len(verify("record").signatures) == 1
        print(f"{name}: {stopped} of {trials} stopped; all that was left was whole, and every rerun finished")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(int(sys.argv[1]) if sys.argv[1:] else 60)

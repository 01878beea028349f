"""Times the `greyzone` command as a user meets it: a new process, imports included."""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def apart(function, *arguments):
    """In another process, so that the commands do not inherit its memory."""
    with ProcessPoolExecutor(1) as process:
        return process.submit(function, *arguments).result()


def cost(arguments, folder):
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("greyzone"), *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), (arguments, messages)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)

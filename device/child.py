"""A process that answers requests, so that its crash or its hang costs one request. It never outlives its parent.

It is a plain subprocess. One of `multiprocessing` runs the caller's script again, and may not be started by a worker
of the service or of Dask. A fork would copy other threads' locks, and could not use a GPU.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any


class ChildLostError(Exception):
    """The process is gone. The text says how it ended."""


class ChildSilentError(ChildLostError):
    """It was killed because it did not answer in time."""


class Child:
    def __init__(
        self,
        main: Callable[..., None],
        *arguments: object,
        descriptors: Sequence[int] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """The process calls `main` with its end of the connection, and then these arguments."""
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, main.__module__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno(), *descriptors],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path)), **(environment or {})},
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )
        self.send((main, arguments))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: object) -> None:
        with suppress(ConnectionError):  # it has just died, as the wait for its answer will find
            self._connection.send(request)

    def receive(self, patience: float | None = None) -> Any:
        try:
            if self._connection.poll(patience):
                return self._connection.recv()
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)  # to learn its own status
            status = self.kill()
            raise ChildLostError(signal.strsignal(-status) if status < 0 else f"exit status {status}") from None
        self.kill()
        raise ChildSilentError

    def kill(self) -> int:
        """Any thread may call this, at any time. Gives the exit status."""
        self._process.kill()
        assert self._process.stdin
        self._process.stdin.close()
        return self._process.wait()


def _end_with_parent() -> None:
    """Even if that was killed, and this one is stuck on a disk."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _run(connection: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    main, arguments = connection.recv()
    main(connection, *arguments)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _run(Connection(int(sys.argv[2])))  # the argument before it only tells `ps` what this is

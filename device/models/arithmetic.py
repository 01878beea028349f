"""Holds float32 to its full 24 bits, whatever the calling program has allowed torch.

cuDNN rounds to TF32 by default. cuBLAS, and oneDNN on a processor, do so or worse after
`torch.set_float32_matmul_precision`, `fp32_precision` or `TORCH_ALLOW_TF32_CUBLAS_OVERRIDE`.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

_lock = threading.Lock()
_restore = ExitStack()
_users = 0


@contextmanager
def exact_float32() -> Iterator[None]:
    """The settings belong to the process, so the first thread in changes them and the last one out puts them back."""
    global _users
    with _lock:
        if not _users:
            _make_exact()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()


def _make_exact() -> None:
    backends: Any = torch.backends
    cudnn, onednn = backends.cudnn, backends.mkldnn
    operations = backends.cuda.matmul, cudnn.conv, cudnn.rnn, onednn.matmul, onednn.conv, onednn.rnn
    for operation in operations:
        _restore.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
    # The older setting must agree with the newer ones, and cannot be read if the program has used those.
    with suppress(RuntimeError):
        _restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
    torch.set_float32_matmul_precision("highest")
    for operation in operations:
        operation.fp32_precision = "ieee"
    for flag, value in {"enabled": True, "deterministic": True, "benchmark": False}.items():
        _restore.callback(setattr, cudnn, flag, getattr(cudnn, flag))  # timings vary, and must not choose a kernel
        setattr(cudnn, flag, value)

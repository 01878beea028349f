"""What QA runs: a protocol in, evidence out."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from validation.workflow.run import Run, run
    from validation.workflow.verify import Verification, verify

__all__ = ["Run", "Verification", "run", "verify"]


def __getattr__(name: str) -> object:
    """Names load on first use, so that `greyzone --help` does not wait for pandas."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(
        import_module("validation.workflow.run" if name in ("Run", "run") else "validation.workflow.verify"), name
    )

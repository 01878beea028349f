"""What QA runs: a protocol in, evidence out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from validation.runner import Run, run

__all__ = ["Run", "run"]


def __getattr__(name: str) -> Any:
    """The runner loads on first use, so that `greyzone --help` does not wait for pandas."""
    if name in __all__:
        return getattr(import_module("validation.runner"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

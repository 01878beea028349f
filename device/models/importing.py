"""Imports timm without torch's compiler, which would be three quarters of the wait and which scoring never uses.

Two things ask for it: torchvision, for one function that only its detection operators call, and timm, to mark some
functions as not to be compiled. Both now get it when they first need it. If a later release asks in another way,
the compiler is imported as usual.
"""

import functools
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import torch

_UTILITIES = "torch._dynamo.utils"
_compiler: Any = torch.compiler
_disable = _compiler.disable


def import_timm() -> Any:
    if "timm" in sys.modules or _UTILITIES in sys.modules:
        return import_module("timm")
    stand_in = sys.modules[_UTILITIES] = _StandIn(_UTILITIES)
    _compiler.disable = _disable_when_called
    try:
        return import_module("timm")
    finally:
        _compiler.disable = _disable
        stand_in.withdraw()


class _StandIn(ModuleType):
    """Gives way to the real module as soon as anything but that function's name is wanted."""

    def is_compile_supported(self, *arguments: Any) -> Any:
        return self.__getattr__("is_compile_supported")(*arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Python's own questions about a module
            raise AttributeError(name)
        self.withdraw()
        return getattr(import_module(_UTILITIES), name)

    def withdraw(self) -> None:
        if sys.modules.get(_UTILITIES) is self:
            del sys.modules[_UTILITIES]


def _disable_when_called(function: Callable[..., Any] | None = None, *arguments: Any, **options: Any) -> Any:
    if function is None or arguments or options:
        return _disable(function, *arguments, **options)
    return functools.wraps(function)(lambda *given, **named: _disable(function)(*given, **named))

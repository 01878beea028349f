"""Imports timm without torch's compiler, which would be three quarters of the wait and which scoring never uses.

This is for a process that is greyzone's own and only scores. torchvision wants the compiler for one function, and timm
to mark some as not to be compiled: both get it when they first use it. timm's optional kinds of attention, which only
a network's `arguments` can choose, are left out. If a later release asks in another way, it is imported as usual.
"""

import functools
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import torch

_UTILITIES = "torch._dynamo.utils"
_OPTIONAL = ("torch.nn.attention.varlen", "torch.nn.attention.flex_attention")
_compiler: Any = torch.compiler
_disable = _compiler.disable


def import_timm_quickly() -> None:
    if sys.modules.keys() & {"timm", _UTILITIES, *_OPTIONAL}:
        return
    stand_in = _StandIn(_UTILITIES)
    modules: dict[str, Any] = sys.modules
    modules |= {_UTILITIES: stand_in, **dict.fromkeys(_OPTIONAL)}
    _compiler.disable = _disable_when_called
    try:
        import_module("timm")
    finally:
        _compiler.disable = _disable
        stand_in.withdraw()
        for name in _OPTIONAL:
            del modules[name]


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

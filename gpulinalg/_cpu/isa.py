"""Chooses the instruction set, and loads the extensions that were built for it."""

import functools
import importlib
import os
from types import ModuleType

from gpulinalg._cpu.features import supported
from gpulinalg._forks import importing

__all__ = ["active", "load", "supported", "vector_bytes"]

_LADDER = ("baseline", "avx2", "avx512")


def _choose() -> str:
    ceiling = os.environ.get("GPULINALG_ISA") or _LADDER[-1]
    if ceiling not in _LADDER:
        raise ValueError(f"GPULINALG_ISA must be one of {', '.join(_LADDER)}; got {ceiling!r}")
    return supported()[: _LADDER.index(ceiling) + 1][-1]


_active = _choose()


def active() -> str:
    return _active


def load(name: str) -> ModuleType:
    """The build of an extension, such as ``kernels_float32``, for the active instruction set."""
    return _import(f"gpulinalg._cpu.{name}_{_active}")


@functools.cache
def _import(module: str) -> ModuleType:
    with importing():
        return importlib.import_module(module)


def vector_bytes() -> int:
    return 16 << _LADDER.index(_active)

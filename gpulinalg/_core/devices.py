"""Imports a device's code on first use."""

import functools
import importlib
from types import ModuleType

from gpulinalg._core.forks import importing


@functools.cache
def load(module: str) -> ModuleType:
    with importing():
        return importlib.import_module(module)


def backend(device: str, module: str) -> ModuleType:
    """The module of that name in `_cpu` or `_gpu`."""
    return load(f"gpulinalg._{_kind(device)}.{module}")


def family_backend(family: str, device: str) -> ModuleType:
    """A family's `cpu` or `gpu` module."""
    return load(f"gpulinalg._ops.{family}.{_kind(device)}")


def _kind(device: str) -> str:
    return "cpu" if device == "cpu" else "gpu"

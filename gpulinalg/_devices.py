"""Finds a device's code, importing it on first use."""

import functools
import importlib
from types import ModuleType

from gpulinalg._forks import importing


@functools.cache
def backend(device: str, module: str) -> ModuleType:
    """The module of that name in `_cpu` or `_gpu`. The two packages mirror each other."""
    with importing():
        return importlib.import_module(f"gpulinalg.{'_cpu' if device == 'cpu' else '_gpu'}.{module}")

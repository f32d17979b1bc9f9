"""Chooses the instruction set, and loads the extensions that were built for it."""

import os
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gpulinalg._core import devices
from gpulinalg._cpu.features import supported

_LADDER = ("baseline", "avx2", "avx512")


def available() -> tuple[str, ...]:
    """Those that the CPU has and that were built for this Python, from the lowest."""
    files = " ".join(os.listdir(Path(__file__).parent))
    return tuple(name for name in supported() if f"_{name}{EXTENSION_SUFFIXES[0]}" in files)


def _choose() -> str:
    ceiling = os.environ.get("GPULINALG_ISA") or _LADDER[-1]
    if ceiling not in _LADDER:
        raise ValueError(f"GPULINALG_ISA must be one of {', '.join(_LADDER)}; got {ceiling!r}")
    allowed = [name for name in available() if _LADDER.index(name) <= _LADDER.index(ceiling)]
    if not allowed:
        raise ImportError(
            f"gpulinalg was built for no instruction set up to {ceiling} that this CPU has. "
            "Install it again, with GPULINALG_BUILD_ISA=all if it is to serve several."
        )
    return allowed[-1]


_active = _choose()


def active() -> str:
    return _active


def load(module: str, dtype: np.dtype[Any] | None = None) -> ModuleType:
    """An extension's build for the active instruction set, and for `dtype` if it has one for each."""
    return devices.load(f"{module}_{_active}" if dtype is None else f"{module}_{dtype.name}_{_active}")


def vector_bytes() -> int:
    return 16 << _LADDER.index(_active)


def lanes(dtype: np.dtype[Any]) -> int:
    """A complex vector is two real ones."""
    return vector_bytes() * (2 if dtype.kind == "c" else 1) // dtype.itemsize

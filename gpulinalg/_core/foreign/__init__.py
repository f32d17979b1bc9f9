"""Other libraries' arrays, which are read in place. No library is imported: a value shows that it is loaded."""

import sys

import numpy as np

from gpulinalg._core.foreign.array_api import ArrayApi
from gpulinalg._core.foreign.jax import Jax
from gpulinalg._core.foreign.library import Library, is_cupy
from gpulinalg._core.foreign.torch import Torch

_TORCH, _JAX = Torch(), Jax()


def library_of(value: object) -> Library | None:
    if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _TORCH
    if isinstance(value, getattr(sys.modules.get("jax"), "Array", ())):
        return _JAX
    if hasattr(type(value), "__array_namespace__") and not (
        isinstance(value, np.ndarray | np.generic) or is_cupy(value)
    ):
        return ArrayApi(value)
    return None

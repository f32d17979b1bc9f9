"""Allocates and converts NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpulinalg._core.spec import Spec
from gpulinalg._cpu.allocator import Allocator


def allocator(specs: Sequence[Spec], operands: Sequence[object] = (), *, waits: bool = False) -> Allocator:
    """What makes an empty array for each of the Specs. `waits` matters only on a GPU."""
    return Allocator(specs, operands)


def convert(array: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    """A copy in `dtype`. A value that does not fit int32 becomes 0, so that no bad pivot wraps into a good one."""
    copy = array.astype(dtype)
    if dtype == np.int32 and not np.can_cast(array.dtype, dtype):
        copy[copy != array] = 0
    return copy

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpulinalg._core.spec import Spec

class Job:
    def __init__(
        self, dtype: np.dtype[Any], result_dtype: np.dtype[Any], converted: int, machine: Sequence[int], kernels: object
    ) -> None: ...
    def run(
        self, operands: tuple[np.ndarray, ...], options: tuple[Any, ...], targets: tuple[np.ndarray, ...]
    ) -> tuple[np.ndarray] | None: ...

def describe(
    specs: Sequence[Spec], axes: object, dtype: np.dtype[Any], converted: int, machine: Sequence[int]
) -> dict[str, Any]: ...
def merged(modes: Iterable[Sequence[int]]) -> list[tuple[int, int, int, int]]: ...

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpulinalg._core.spec import Spec

METHODS: tuple[str, ...]

class Job:
    def __init__(
        self,
        ranks: tuple[int, int] | None,
        dtype: np.dtype[Any],
        result_dtype: np.dtype[Any],
        converted: int,
        machine: Sequence[int],
        kernels: object,
    ) -> None: ...
    def run(
        self, operands: tuple[np.ndarray, ...], options: tuple[Any, ...], targets: tuple[np.ndarray, ...]
    ) -> tuple[np.ndarray] | None: ...

def describe(
    specs: Sequence[Spec],
    ranks: tuple[int, int] | None,
    options: tuple[Any, ...],
    dtype: np.dtype[Any],
    converted: int,
    machine: Sequence[int],
) -> dict[str, Any]: ...
def merged(modes: Iterable[Sequence[int]]) -> list[tuple[int, int, int, int]]: ...

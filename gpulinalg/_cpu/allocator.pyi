from collections.abc import Iterable

import numpy as np

from gpulinalg._core.spec import Spec

class Allocator:
    def __init__(self, specs: Iterable[Spec], operands: Iterable[object] = ()) -> None: ...
    def __call__(self, *operands: object) -> tuple[np.ndarray, ...]: ...

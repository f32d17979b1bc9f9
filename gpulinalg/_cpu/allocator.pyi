from collections.abc import Iterable

import numpy as np

from gpulinalg._spec import Spec

class Allocator:
    def __init__(self, specs: Iterable[Spec]) -> None: ...
    def __call__(self) -> tuple[np.ndarray, ...]: ...

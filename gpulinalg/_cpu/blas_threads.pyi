import numpy as np

from gpulinalg._operation import Kernel

class Limited:
    def __init__(self, kernel: Kernel, limit: int, callers: int) -> None: ...
    def __call__(self, *arrays: np.ndarray) -> bool | None: ...

import numpy as np

from gpulinalg._core.task import Task
from gpulinalg._cpu.schedule import Schedule

class Job:
    def __init__(
        self,
        task: Task,
        driver: object,
        body: bytes,
        schedule: Schedule,
        *,
        streaming: bool,
        by_lapack: bool,
        deep_stack: bool,
    ) -> None: ...
    def __call__(self, *arrays: np.ndarray) -> bool: ...

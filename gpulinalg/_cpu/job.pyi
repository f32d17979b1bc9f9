import numpy as np

from gpulinalg._strategy.cpu import Schedule
from gpulinalg._task import Task

LANE_LIMITS: tuple[int, int, int]

class Job:
    def __init__(
        self, task: Task, kernel: int, schedule: Schedule, prepare: object, library: object | None, deep_stack: bool
    ) -> None: ...
    def __call__(self, *arrays: np.ndarray) -> bool: ...

"""The sizes of a task of the SVD. Kernels take a wide matrix as the transpose of a tall one."""

from typing import NamedTuple

from gpulinalg._core.task import Task


class Tall(NamedTuple):
    rows: int
    cols: int
    vectors: int  # of the longer ones; 0 for the values alone


def tall(task: Task) -> Tall:
    cols, rows = sorted((task.m, task.n))
    return Tall(rows, cols, 0 if not task.settings else rows if task.settings[0] else cols)

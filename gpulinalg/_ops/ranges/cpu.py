"""Writes a range of any length in one pass."""

from collections.abc import Sequence
from typing import Any

from gpulinalg._cpu import isa, threads
from gpulinalg._ops.ranges.rules import Range

_POINTS_WORTH_A_THREAD = {"linspace": 1 << 16, "logspace": 1 << 14}


def build(problem: Range, arrays: Sequence[Any]) -> Any:
    points = isa.load("gpulinalg._ops.ranges.points")
    return points.Points(problem, threads.limit(), _POINTS_WORTH_A_THREAD[problem.function])

"""The record with which a family offers to stand in for a loop of NumPy's, and the screen that most of them need."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpulinalg._core.operation import Operation
from gpulinalg._core.route import fill
from gpulinalg._cpu import isa, threads

# It gets the gufunc's arrays, each with one batch axis. It returns what NumPy's own loop is still to do: nothing, a
# mask of members, or the reason to do all.
Run = Callable[..., np.ndarray | str | None]


class Worth(NamedTuple):
    """Which calls gain, as `python -m benchmarks.break_even` shows. To enter our kernels takes 1 to 8 microseconds.

    A member's work is the product of the signature's sizes, or the elements of its largest matrix if those are more.
    """

    least_work: float
    member_work: float  # what NumPy spends on each member besides
    least_members: float = 1
    most_work: float = math.inf  # for a member
    most_elements: float = math.inf  # in any matrix
    # Those three limits do not hold where one of the first few operands is small, and no size is below the least.
    small_operands: int = 0
    small_elements: float = 0
    least_size: int = 0


class Loop(NamedTuple):
    function: str  # the one that users call
    gufunc: str
    signature: str
    run: Run | None  # None if we have no kernel, so that it is only reported
    worth: Worth = Worth(0, 0)
    dtypes: str = "dD"  # of the first operand; numpy.linalg computes in no others
    shortcut: Callable[[np.dtype[Any]], object] | None = None  # gives a capsule; see pyx/gufuncs/shortcut.pxd


def unscreened(operation: Operation, *options: Any) -> Callable[..., None]:
    options, count = (*options, "auto")[: len(operation.options)], len(operation.operands)
    return lambda *arrays: fill(operation, arrays[:count], options, arrays[count:])


def screened(operation: Operation, *options: Any, by: Sequence[int]) -> Callable[..., np.ndarray | None]:
    """Runs the operation, and leaves to NumPy the members that are not finite in one of the arrays `by`."""
    compute = unscreened(operation, *options)

    def run(*arrays: np.ndarray) -> np.ndarray | None:
        compute(*arrays)
        return not_finite(*[arrays[index] for index in by])

    return run


def not_finite(*arrays: np.ndarray) -> np.ndarray | None:
    return isa.load("gpulinalg._cpu.finite").members_not_finite(arrays, threads.limit())

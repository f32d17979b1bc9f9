"""What a batched call is, on its way down.

A `Problem` is what the rule makes of the arguments, and has no sizes or strides. A `Task` adds those, and is what
kernels are chosen and built for. What is built, such as the CPU's `Job`, takes the arrays themselves.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpulinalg._core import layout
from gpulinalg._core.operation import Array, Operation
from gpulinalg._core.spec import Spec


def _no_failure(operation: Operation, operands: Sequence[Array], info: Array) -> Exception:
    return AssertionError(f"{operation.name} has no info, and cannot fail")


class Routine(NamedTuple):
    """A computation that has kernels, named as in LAPACK where that has it. Several operations may share one."""

    family: str
    name: str  # its key in the `KERNELS` of the family's `cpu` and `gpu` modules
    failure: Callable[[Operation, Sequence[Array], Array], Exception] = _no_failure  # from the operands and the info
    extension: str = "kernels"  # the one of its family that has its bodies for the CPU


class Flags(NamedTuple):
    """LAPACK's usual options."""

    upper: bool = False  # which triangle is read
    unit: bool = False  # the diagonal is all ones, and is not read
    transpose: bool = False  # solve with the matrix transposed
    conjugate: bool = False  # and conjugated; never for a real dtype
    pivot: bool = True


class Role(NamedTuple):
    """The part that one array plays. ``info`` comes last, and is absent if nobody reads it."""

    name: str
    dtype: np.dtype[Any]
    rank: int  # the axes of one member
    is_operand: bool
    has_rhs: bool  # its columns are right-hand sides, solutions, or those of an inverse
    flipped: bool  # kernels see the transpose of each member


@dataclass(frozen=True)
class Problem:
    routine: Routine
    dtype: np.dtype[Any]
    device: str
    strategy: str
    flags: Flags
    roles: tuple[Role, ...]  # the operands, then the results
    checked: bool  # a non-zero info raises, so the kernel must return whether there is one
    has_out: bool  # the results are the caller's, so operands that are refused must be found before any is written
    settings: tuple[int, ...] = field(default=(), kw_only=True)  # the routine's own numbers, such as bandwidths
    tolerance: float = field(default=0.0, kw_only=True)


class Axis(NamedTuple):
    extent: int
    strides: tuple[int, ...]  # in bytes, for each array; 0 for one that does not move


Loop = tuple[Axis, ...]  # nested, outermost first; never empty


@dataclass(frozen=True)
class Task(Problem):
    """The fields are those of ``Layout`` in pyx/core/loops.pxd.

    One plan on the CPU serves calls of about the same size. There `batch` and `nrhs` are rounded down beyond 16, and
    a job finds the loops of each call again.
    """

    m: int
    n: int
    rows: tuple[int, ...]
    cols: tuple[int, ...]
    members: Loop
    columns: Loop
    repeats: Loop
    batch: int
    nrhs: int  # for each member; n for an inverse

    @property
    def is_given_rhs(self) -> bool:
        return any(role.is_operand and role.has_rhs for role in self.roles)


def count(loop: Loop) -> int:
    return math.prod(axis.extent for axis in loop)


def make_task(problem: Problem, arrays: Sequence[Spec]) -> Task:
    found = layout.describe(problem.roles, arrays)
    members, columns, repeats = (tuple(map(Axis._make, loop)) for loop in found["loops"])
    batch, nrhs = found["rough_counts" if problem.device == "cpu" else "counts"]
    sizes = {name: found[name] for name in ("m", "n", "rows", "cols")}
    return Task(**vars(problem), **sizes, members=members, columns=columns, repeats=repeats, batch=batch, nrhs=nrhs)

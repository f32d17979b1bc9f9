"""What is measured: the cases, their operands, and the least work that each needs."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from gpulinalg._cli.workload import Workload, workloads
from gpulinalg._core.operation import Array

DTYPES = ("float32", "float64", "complex64", "complex128")
# "broadcast" is one A for every B, "tall" is n x n/2, and "interleaved" gives the batch axis the unit stride.
LAYOUTS = ("contiguous", "transposed", "strided", "broadcast", "tall", "wide", "interleaved")
# The elements of A in a large batch. On a GPU they must overflow the L2 cache.
LARGE_ELEMENTS = {"cpu": 2_000_000, "cuda": 32_000_000}
_DISTINCT_MEMBERS = 16_381  # more than a branch predictor learns
FEW_DISTINCT = 61  # a prime, so that no group of lanes or threads is in step with the repeats


@dataclass(frozen=True)
class Case:
    """A call."""

    operation: str  # the name of its workload
    n: int
    batch: int = 1  # 1 means no batch axis
    dtype: str = "float64"
    nrhs: int = 1
    layout: str = "contiguous"
    options: dict[str, Any] = field(default_factory=dict)
    device: str = "cpu"
    members: str = "healthy"  # or, in one column, "singular" (zeros), "dependent" (a copy) or "NaN"
    rows: int = 0  # of a member with n columns, where the layout does not say

    def __str__(self) -> str:
        parts = {
            f"{self.operation} {self.dtype} n={self.n}": True,
            f"rows={self.rows}": self.rows > 0,
            f"batch={self.batch}": not self.workload.is_range,
            f"nrhs={self.nrhs}": self.workload.has_nrhs,
            self.layout: self.layout != "contiguous",
            **{f"{name}={value}".replace(" ", ""): True for name, value in self.options.items()},
            self.members: self.members != "healthy",
            self.device: self.device != "cpu",
        }
        return " ".join(part for part, shown in parts.items() if shown)

    @property
    def workload(self) -> Workload:
        return workloads()[self.operation]

    def option(self, name: str) -> Any:
        """As gpulinalg gets it. One that the function lacks is false."""
        defaults = self.workload.function.__kwdefaults__ or {}
        return (defaults | self.workload.options(self) | self.options).get(name, False)

    @property
    def is_plain(self) -> bool:
        """A LAPACK routine serves it as it stands."""
        return self.layout == "contiguous" and self.options.keys() <= {"upper", "unitriangular"}

    @property
    def matrices(self) -> int:
        return 1 if self.layout == "broadcast" else self.batch

    @property
    def columns(self) -> int:
        """The right-hand sides of the whole batch."""
        return self.batch * self.nrhs if self.workload.has_nrhs else 0

    @property
    def shape(self) -> tuple[int, int]:
        if self.workload.diagonals:
            return self.workload.diagonals, self.n
        half = (self.n + 1) // 2
        return half if self.layout == "wide" else self.rows or self.n, half if self.layout == "tall" else self.n

    @property
    def checked_members(self) -> Any:
        """An index for the few members that are compared with the reference."""
        if self.batch == 1:
            return ...
        return np.unique(np.linspace(0, self.batch - 1, 8 if self.n <= 128 else 2).astype(int))

    @property
    def least_memory(self) -> int:
        """The bytes of the operands, a library's copy of them, and a solution or product."""
        itemsize = np.dtype(self.dtype).itemsize
        if self.workload.is_range:
            return 2 * self.n * itemsize
        copies = 3 if self.workload.solves else 1
        return (2 * self.matrices * math.prod(self.shape) + copies * self.columns * self.n) * itemsize

    def least_work(self) -> tuple[float, float]:
        """The bytes that must be read or written, and the real floating-point operations."""
        (moved, flops), dtype = self.workload.work(self), np.dtype(self.dtype)
        return moved * dtype.itemsize, flops * (4 if dtype.kind == "c" else 1)


def large_batch(n: int, elements: int, operation: str = "solve") -> int:
    return max(8, elements // math.prod(Case(operation, n).shape))


def draw(rng: random.Random, operation: str, dtype: str, layout: str, device: str, elements: int) -> Case:
    """A case of random size, batch, right-hand sides and options."""

    def up_to(most: int, least: int = 1) -> int:
        return round(least * (max(most, least) / least) ** rng.random())

    workload = workloads()[operation]
    if workload.is_range:
        return Case(operation, up_to(5 * elements, 2), dtype=dtype, device=device)
    n = up_to(math.isqrt(elements // 2), 2)
    nrhs = up_to(max(n, 64)) if workload.has_nrhs and rng.random() < 0.5 else 1
    options = {name: value for name, value in workload.unusual.items() if rng.random() < 0.25}
    return Case(operation, n, up_to(elements // (n * max(n, nrhs))), dtype, nrhs, layout, options, device)


class Operands:
    """A case's data on the host, from which each library gets arrays of its own. Its workload uses the makers below."""

    def __init__(self, case: Case, distinct: int = 0) -> None:
        """After `distinct` members, the batch repeats. A GPU repeats it itself, which is many times quicker."""
        on_gpu, self._rng = case.device != "cpu", np.random.default_rng(0)
        self.distinct = distinct or (FEW_DISTINCT if on_gpu else _DISTINCT_MEMBERS)
        extents = (*case.shape, case.n - 1, case.nrhs)  # which the batch axis must not be mistaken for
        self._is_short = on_gpu and case.members == "healthy" and case.batch > self.distinct not in extents
        self.case = replace(case, batch=self.distinct) if self._is_short else case
        self.arrays = case.workload.operands(self)
        self.case = case

    def arguments(self, adopt: Callable[[Array], Array], first_pivot: int = 1, for_peer: bool = False) -> list[Array]:
        """The operands in the case's layout. `adopt` gives a library a C-ordered array."""
        if self._is_short:
            adopt = partial(self._adopt_repeated, adopt)
        if self.case.workload.arrange:
            return self.case.workload.arrange(self, adopt, for_peer)
        if not self.arrays:
            return []
        if self.case.layout == "interleaved":
            return [adopt(np.ascontiguousarray(array.swapaxes(0, -1))).swapaxes(0, -1) for array in self.arrays]
        matrix, *others = self.arrays
        if self.case.layout == "strided":
            matrix = adopt(np.repeat(matrix, 2, axis=-1))[..., ::2]
        elif (self.case.layout == "transposed") != self.case.workload.by_columns:
            matrix = adopt(np.ascontiguousarray(matrix.mT)).swapaxes(-1, -2)
        else:
            matrix = adopt(np.ascontiguousarray(matrix))
        return [matrix, *(adopt(array + (first_pivot - 1) if array.dtype.kind == "i" else array) for array in others)]

    def _adopt_repeated(self, adopt: Callable[[Array], Array], array: Array) -> Array:
        import cupy

        if self.distinct in array.shape:
            members = cupy.arange(self.case.batch) % self.distinct
            array = cupy.asarray(array).take(members, array.shape.index(self.distinct))
            cupy.cuda.get_current_stream().synchronize()  # a peer may copy on another stream
        return adopt(array)

    def general(self) -> Array:
        """The swaps are as random as any random matrix's, but unambiguous, so factors can be compared by element."""
        members = self.near_identity()
        if self.case.options.get("pivot", True):
            rows = self._rng.permuted(np.tile(np.arange(members.shape[1]), (len(members), 1)), axis=1)
            members = members[np.arange(len(members))[:, None], rows]
        return self.batch_of(members)

    def rhs(self) -> Array:
        case = self.case
        shape = (case.shape[0], case.nrhs) if case.options.get("left", True) else (case.nrhs, case.n)
        return self.noises(shape)

    def noises(self, shape: tuple[int, int]) -> Array:
        """One for each member of the batch."""
        return _repeated(self.noise(self.case.batch, shape), self.case.batch)

    def near_identity(self) -> Array:
        """The distinct members."""
        case = self.case
        return self.noise(case.matrices, case.shape) / (3 * math.sqrt(case.n)) + np.eye(*case.shape, dtype=case.dtype)

    def batch_of(self, members: Array) -> Array:
        """The whole batch, in which all but the checked members are damaged as the case says."""
        case, matrices = self.case, _repeated(members, self.case.matrices)
        if case.members != "healthy":
            spared, damage = matrices[case.checked_members].copy(), {"singular": 0, "NaN": np.nan}
            matrices[..., case.shape[1] // 2] = damage.get(case.members, matrices[..., 0])
            matrices[case.checked_members] = spared
        return matrices

    def noise(self, batch: int, shape: tuple[int, int]) -> Array:
        dtype, (m, n) = np.dtype(self.case.dtype), shape
        size = (min(batch, self.distinct), m, n * (2 if dtype.kind == "c" else 1))
        return (2 * self._rng.random(size, np.finfo(dtype).dtype) - 1).view(dtype)


def _repeated(members: Array, batch: int) -> Array:
    return members[0] if batch == 1 else np.resize(members, (batch, *members.shape[1:]))

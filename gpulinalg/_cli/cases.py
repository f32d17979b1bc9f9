"""What is measured: the cases, their operands, and the least work that each needs."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import gpulinalg as gl
from gpulinalg._core.operation import Array

DTYPES = ("float32", "float64", "complex64", "complex128")
SOLVES = ("solve", "lu_solve", "solve_triangular")
ON_FACTORS = ("lu_solve", "lu_unpack", "lu_slogdet")
LINALG = (*SOLVES, "lu_factor", "inv", "det", "slogdet", "lu", "lu_unpack", "lu_slogdet", "rcond")
CONTRACTIONS = ("tensordot", "inner")
RANGES = ("linspace", "logspace")
OPERATIONS = LINALG + CONTRACTIONS + RANGES

# Each layout, with the operations that can take it.
LAYOUTS = {
    "contiguous": OPERATIONS,
    "transposed": LINALG + CONTRACTIONS,
    "strided": LINALG + CONTRACTIONS,
    "broadcast": SOLVES,  # one A for every B
    "tall": ("lu_factor", "lu", "lu_unpack"),  # n x n/2
    "wide": ("lu_factor", "lu", "lu_unpack"),
}
# The elements of A in a large batch. On a GPU they must overflow the L2 cache.
LARGE_ELEMENTS = {"cpu": 2_000_000, "cuda": 32_000_000}

_UNUSUAL_OPTIONS: dict[str, dict[str, Any]] = {
    "solve": {"left": False, "pivot": False},
    "lu_factor": {"pivot": False},
    "lu_solve": {"left": False, "adjoint": True},
    "solve_triangular": {"left": False, "adjoint": True, "upper": True, "unitriangular": True},
    "tensordot": {"axes": ((-2,), (0,))},
}
# Multiplications and additions for a square matrix, in units of n^3, apart from right-hand sides.
_CUBIC_FLOPS = {"inv": 2, **dict.fromkeys(("solve", "lu_factor", "det", "slogdet", "lu", "rcond"), 2 / 3)}
_DISTINCT_MEMBERS = 16_381  # more than a branch predictor learns


@dataclass(frozen=True)
class Case:
    """A call. A contraction multiplies the batch by one matrix of `nrhs` columns, and a range has `n` points."""

    operation: str
    n: int
    batch: int = 1  # 1 means no batch axis
    dtype: str = "float64"
    nrhs: int = 1
    layout: str = "contiguous"
    options: dict[str, Any] = field(default_factory=dict)
    device: str = "cpu"
    members: str = "healthy"  # or "singular" or "NaN"

    def __str__(self) -> str:
        parts = {
            f"{self.operation} {self.dtype} n={self.n}": True,
            f"batch={self.batch}": self.operation not in RANGES,
            f"nrhs={self.nrhs}": self.operation in SOLVES + CONTRACTIONS,
            self.layout: self.layout != "contiguous",
            **{f"{name}={value}".replace(" ", ""): True for name, value in self.options.items()},
            self.members: self.members != "healthy",
            self.device: self.device != "cpu",
        }
        return " ".join(part for part, shown in parts.items() if shown)

    @property
    def shape(self) -> tuple[int, int]:
        half = (self.n + 1) // 2
        return half if self.layout == "wide" else self.n, half if self.layout == "tall" else self.n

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
        if self.operation in RANGES:
            return 2 * self.n * itemsize
        matrices = 1 if self.layout == "broadcast" else self.batch
        sides = self.batch * self.nrhs if self.operation in SOLVES + CONTRACTIONS else 0
        return (
            2 * matrices * math.prod(self.shape) + (3 if self.operation in SOLVES else 1) * sides * self.n
        ) * itemsize

    def least_work(self) -> tuple[float, float]:
        """The bytes that must be read or written, and the real floating-point operations."""
        n, name, dtype, elements = self.n, self.operation, np.dtype(self.dtype), math.prod(self.shape)
        if name in RANGES:
            return n * dtype.itemsize, 0
        matrices = 1 if self.layout == "broadcast" else self.batch
        columns = self.batch * self.nrhs if name in SOLVES + CONTRACTIONS else 0
        share = 0.5 if name == "solve_triangular" else 1
        passes = {"lu_factor": 2, "inv": 2, "lu": 4, "lu_unpack": 4, "lu_slogdet": 1 / n}.get(name, share)
        moved = matrices * elements * passes + columns * n * (2 if name in SOLVES else 1)
        k = min(self.shape)
        flops = matrices * _CUBIC_FLOPS.get(name, 0) * k * k * (3 * n - k) / 2 + columns * 2 * share * n * n
        return moved * dtype.itemsize, flops * (4 if dtype.kind == "c" else 1)


def large_batch(n: int, elements: int) -> int:
    return max(8, elements // (n * n))


def draw(rng: random.Random, operation: str, dtype: str, layout: str, device: str, elements: int) -> Case:
    """A case of random size, batch, right-hand sides and options."""

    def up_to(most: int, least: int = 1) -> int:
        return round(least * (max(most, least) / least) ** rng.random())

    if operation in RANGES:
        return Case(operation, up_to(5 * elements, 2), dtype=dtype, device=device)
    n = up_to(math.isqrt(elements // 2), 2)
    nrhs = up_to(max(n, 64)) if operation in SOLVES + CONTRACTIONS and rng.random() < 0.5 else 1
    options = {name: value for name, value in _UNUSUAL_OPTIONS.get(operation, {}).items() if rng.random() < 0.25}
    return Case(operation, n, up_to(elements // (n * max(n, nrhs))), dtype, nrhs, layout, options, device)


class Operands:
    """A case's data on the host, from which each library gets arrays of its own.

    A matrix is the identity plus noise, with shuffled rows: the row swaps are as random as those of any random
    matrix, but the pivots are unambiguous and results can be compared with a reference element by element.
    """

    def __init__(self, case: Case, distinct: int = _DISTINCT_MEMBERS) -> None:
        """After `distinct` members, the batch repeats."""
        self.case, self.distinct, self._rng = case, distinct, np.random.default_rng(0)
        self.matrix: Array = None
        self.pivots: Array = None
        self.sides: Array = None
        name, n = case.operation, case.n
        if name in RANGES:
            return
        self.matrix = self._matrices()
        if name in ON_FACTORS:
            self.matrix, self.pivots, _ = gl.lu_factor_ex(self.matrix)
        if name in SOLVES + CONTRACTIONS:
            shape = (n, case.nrhs) if case.options.get("left", name != "inner") else (case.nrhs, n)
            batch = case.batch if name in SOLVES else 1
            self.sides = _repeated(self._noise(batch, shape), batch)

    def arguments(self, adopt: Callable[[Array], Array], first_pivot: int = 1) -> list[Array]:
        """The operands in the case's layout. `adopt` copies a C-ordered array into a library."""
        if self.matrix is None:
            return []
        if self.case.layout == "strided":
            matrix = adopt(np.repeat(self.matrix, 2, axis=-1))[..., ::2]
        elif (self.case.layout == "transposed") != (self.case.operation in ON_FACTORS):  # factors come column-major
            matrix = adopt(np.ascontiguousarray(self.matrix.mT)).swapaxes(-1, -2)
        else:
            matrix = adopt(np.ascontiguousarray(self.matrix))
        pivots = [] if self.pivots is None else [adopt(self.pivots + (first_pivot - 1))]
        return [matrix, *pivots, *([] if self.sides is None else [adopt(self.sides)])]

    def _matrices(self) -> Array:
        case, (m, n) = self.case, self.case.shape
        batch = 1 if case.layout == "broadcast" else case.batch
        distinct = self._noise(batch, (m, n)) / (3 * math.sqrt(case.n)) + np.eye(m, n, dtype=case.dtype)
        if case.operation != "solve_triangular" and case.options.get("pivot", True):
            rows = self._rng.permuted(np.tile(np.arange(m), (len(distinct), 1)), axis=1)
            distinct = distinct[np.arange(len(distinct))[:, None], rows]
        matrices = _repeated(distinct, batch)
        if case.members != "healthy":
            spared = matrices[case.checked_members].copy()
            matrices[..., n // 2] = 0 if case.members == "singular" else np.nan
            matrices[case.checked_members] = spared
        return matrices

    def _noise(self, batch: int, shape: tuple[int, int]) -> Array:
        dtype, (m, n) = np.dtype(self.case.dtype), shape
        size = (min(batch, self.distinct), m, n * (2 if dtype.kind == "c" else 1))
        return (2 * self._rng.random(size, np.finfo(dtype).dtype) - 1).view(dtype)


def _repeated(members: Array, batch: int) -> Array:
    return members[0] if batch == 1 else members[np.arange(batch) % len(members)]

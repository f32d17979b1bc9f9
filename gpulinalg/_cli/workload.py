"""What the tools must know of an operation beyond its row. Each family says it once, in `families`."""

import functools
import importlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpulinalg._core.operation import OPERATIONS, Array, Operation

if TYPE_CHECKING:
    from gpulinalg._cli.cases import Case, Operands

Function = Callable[..., Any]
ANY_STRIDES = ("contiguous", "transposed", "strided")
_TOLERANCE = 30  # times the rounding error of a sum; the matrices are well conditioned


class Toolkit(NamedTuple):
    """What a peer offers."""

    xp: Any  # numpy, cupy, jax.numpy or torch; for cuBLAS and cuSOLVER, `vendor.Direct`
    scipy: Any = None  # its form of scipy.linalg
    each: Callable[[Function], Function] = lambda function: function  # makes a function of one matrix take a batch


Recipe = Callable[[Toolkit, "Case"], Function | None]  # None where the peer has nothing for the case


def is_close(case: "Case", got: Array, wanted: Array, terms: float = 0, scale: float = 0) -> bool:
    unit = (terms or case.n) * np.finfo(case.dtype).eps * (scale or max(1, np.abs(wanted).max()))
    return bool(np.abs(got - wanted).max() <= _TOLERANCE * unit)


def work(cubic: float = 0, passes: float = 1, share: float = 1) -> Callable[["Case"], tuple[float, float]]:
    """A square member takes ``cubic * n**3`` flops, and moves as many elements as `passes` over it do.

    Each right-hand side is multiplied by a `share` of the matrix.
    """

    def least(case: "Case") -> tuple[float, float]:
        n, k = case.n, min(case.shape)
        moved = case.matrices * math.prod(case.shape) * passes + case.columns * n * (2 if case.workload.solves else 1)
        return moved, case.matrices * cubic * k * k * (3 * n - k) / 2 + case.columns * 2 * share * n * n

    return least


@dataclass(frozen=True)
class Workload:
    """It also stands for the ``_ex`` form of its function."""

    function: Function
    operands: Callable[["Operands"], list[Array]]  # the first takes the case's layout; integers are pivots
    work: Callable[["Case"], tuple[float, float]]  # the least elements to move, and operations on them
    peers: Mapping[str, Recipe]  # by the names of those that follow the recipe, with spaces between
    other_ways: Mapping[str, Recipe] = field(default_factory=dict)  # likewise; a peer counts with its fastest
    loops: str = ""  # the peers that call once for each matrix from Python
    gpu_loops: Callable[["Case"], str] = lambda case: ""  # those that call cuSOLVER once for each
    reference: Function | None = None  # for one member, if neither NumPy nor SciPy has one
    agrees: Callable[["Case", Array, Array], bool] = is_close  # of a result and the reference's
    options: Callable[["Case"], dict[str, Any]] = lambda case: {}  # the case's own override these
    unusual: Mapping[str, Any] = field(default_factory=dict)  # options that a random case may draw
    layouts: tuple[str, ...] = ANY_STRIDES
    by_columns: bool = False  # the matrix usually comes column-major
    reads_nrhs: bool = False  # although it solves nothing
    tuned: bool = False  # `tune` measures it
    diagonals: int = 0  # a member has only so many, each of length n
    # Makes the arguments in place of `Operands.arguments`: from the data, `adopt`, and whether they are for a peer.
    arrange: Callable[["Operands", Function, bool], list[Any]] | None = None

    @property
    def row(self) -> Operation:
        return OPERATIONS[self.function.__name__]

    @property
    def is_batched(self) -> bool:
        """It factors or solves, and so has strategies."""
        return "strategy" in self.row.options

    @property
    def is_range(self) -> bool:
        """It takes no arrays, and `n` counts its points."""
        return self.row.keeps_numbers

    @property
    def solves(self) -> bool:
        return bool(self.row.signature and self.row.signature.rhs)

    @property
    def has_nrhs(self) -> bool:
        return self.solves or self.reads_nrhs

    def recipes(self, peer: str) -> list[Recipe]:
        return [recipe for names, recipe in (*self.peers.items(), *self.other_ways.items()) if peer in names.split()]


@functools.cache
def workloads() -> dict[str, Workload]:
    """By the names that ``--operations`` takes."""
    families = dict.fromkeys(operation.family for operation in OPERATIONS.values())
    modules = (importlib.import_module(f"gpulinalg._cli.families.{family}") for family in families)
    return {name: workload for module in modules for name, workload in module.WORKLOADS.items()}


def names(keep: Callable[[Workload], bool] = lambda workload: True) -> list[str]:
    return [name for name, workload in workloads().items() if keep(workload)]

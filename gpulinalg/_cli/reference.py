"""Judges a result against NumPy and SciPy in double precision."""

import dataclasses
from typing import Any

import numpy as np
import scipy.linalg

from gpulinalg._core.operation import Array
from gpulinalg._cli.cases import CONTRACTIONS, RANGES, Operands
from gpulinalg._cli.peers import Library, library

_TOLERANCE = 30  # times n and the rounding error; the matrices are well conditioned


class Reference:
    def __init__(self, operands: Operands, every_member: bool = False) -> None:
        """It judges the case's `checked_members`, or every member at the cost of solving each distinct one."""
        self.case = case = operands.case
        self.judged = case.checked_members
        double = np.result_type(case.dtype, np.float64)
        one = dataclasses.replace(case, batch=1, dtype=double.name)
        function = {"lu_unpack": _unpack, "lu_slogdet": _slogdet}.get(case.operation)
        for peer in ("numpy", "scipy"):
            function = function or library(peer, "cpu").function(one)  # type: ignore[union-attr]
        assert function is not None

        def member(index: Any) -> list[Array]:
            arguments = []
            for array, axes in ((operands.matrix, 2), (operands.pivots, 1), (operands.sides, 2)):
                if array is not None:
                    part = array[index] if array.ndim > axes else array
                    arguments.append(part - 1 if axes == 1 else part.astype(double))
            return parts_of(function(*arguments))

        def members(indices: Any) -> list[Array]:
            return [np.stack(parts) for parts in zip(*map(member, indices), strict=True)]

        if case.batch == 1:
            self.parts = [np.asarray(part) for part in member(...)]
        elif every_member:
            self.judged, twins = ..., np.arange(case.batch) % operands.distinct
            self.parts = [part[twins] for part in members(twins[: operands.distinct])]
        else:
            self.parts = members(self.judged)

    def accepts(self, result: Any, source: Library) -> bool:
        case = self.case
        terms = 4 if case.operation in RANGES else case.n
        for part, wanted in zip(parts_of(result), self.parts, strict=False):  # an `info` may follow
            got = source.fetch(part)[self.judged]
            if got.shape != wanted.shape:
                return False
            if wanted.dtype.kind == "i":
                right = np.array_equal(got - source.first_pivot, wanted)
            elif case.operation == "rcond":  # an estimate may be too high
                right = bool(np.all((got > 0.9 * wanted) & (got < 10 * wanted)))
            else:
                scale = np.sqrt(case.n) if case.operation in CONTRACTIONS else max(1, np.abs(wanted).max())
                right = np.abs(got - wanted).max() <= _TOLERANCE * terms * np.finfo(case.dtype).eps * scale
            if not right:
                return False
        return True


def parts_of(result: Any) -> list[Array]:
    return list(result) if isinstance(result, tuple | list) else [result]


def _unpack(factors: Array, pivots: Array) -> tuple[Array, Array, Array]:
    m, k = len(factors), len(pivots)
    permutation = scipy.linalg.lapack.dlaswp(np.eye(m), pivots).T
    return permutation, np.tril(factors[:, :k], -1) + np.eye(m, k), np.triu(factors[:k])


def _slogdet(factors: Array, pivots: Array) -> tuple[Array, Array]:
    diagonal, swaps = factors.diagonal(), np.count_nonzero(pivots != np.arange(len(pivots)))
    return (-1) ** swaps * np.sign(diagonal).prod(), np.log(np.abs(diagonal)).sum()

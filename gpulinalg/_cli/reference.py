"""Judges a result against NumPy and SciPy in double precision."""

import dataclasses
from typing import Any

import numpy as np

from gpulinalg._cli.cases import Operands
from gpulinalg._cli.peers import Entrant, entrant
from gpulinalg._core.operation import Array


class Reference:
    def __init__(self, operands: Operands, every_member: bool = False) -> None:
        """It judges the case's `checked_members`, or every member at the cost of solving each distinct one."""
        self.case = case = operands.case
        self.judged = case.checked_members
        double = np.result_type(case.dtype, np.float64)
        one = dataclasses.replace(case, batch=1, dtype=double.name)
        ways = (way for peer in ("numpy", "scipy") for way in entrant(peer, "cpu").ways(one))  # type: ignore[union-attr]
        function = case.workload.reference or next(ways)

        def operand(array: Array, index: Any) -> Array:
            is_pivots = array.dtype.kind == "i"
            if array.ndim > 2 - is_pivots and case.batch > 1:
                array = array[index % len(array)]
            return array - 1 if is_pivots else array.astype(double)

        def member(index: Any) -> list[Array]:
            return parts_of(function(*(operand(array, index) for array in operands.arrays)))

        def members(indices: Any) -> list[Array]:
            return [np.stack(parts) for parts in zip(*map(member, indices), strict=True)]

        if case.batch == 1:
            self.parts = [np.asarray(part) for part in member(...)]
        elif every_member:
            self.judged, twins = ..., np.arange(case.batch) % operands.distinct
            self.parts = [part[twins] for part in members(twins[: operands.distinct])]
        else:
            self.parts = members(self.judged)

    def accepts(self, result: Any, source: Entrant) -> bool:
        def is_right(got: Array, wanted: Array) -> bool:
            if wanted.dtype.kind == "i":
                return np.array_equal(got - source.first_pivot, wanted)
            return got.shape == wanted.shape and self.case.workload.agrees(self.case, got, wanted)

        pairs = zip(parts_of(result), self.parts, strict=False)  # an `info` may follow
        if self.case.device == "cpu":  # where fetching is free, but JAX would compile the indexing
            return all(is_right(source.fetch(part)[self.judged], wanted) for part, wanted in pairs)
        return all(is_right(source.fetch(part[self.judged]), wanted) for part, wanted in pairs)


def parts_of(result: Any) -> list[Array]:
    return list(result) if isinstance(result, tuple | list) else [result]

"""The vocabulary of linear algebra that the rules, the strategy table and the back ends share.

Every call is one pipeline: take triangular factors from a `Source`, and make a `Product` of them.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

STRATEGIES = ("auto", "looped", "batched", "fused")
BAD_PIVOTS = -1  # the `info` of a member whose given pivots are out of range


class Source(IntEnum):
    MATRIX = 0  # factor it
    FACTORS = 1  # LU and pivots are given
    TRIANGLE = 2


class Product(IntEnum):
    FACTORS = 0
    SOLUTION = 1
    INVERSE = 2
    DET = 3
    SLOGDET = 4
    RCOND = 5
    UNPACKED = 6
    MULTIPLE = 7  # the matrix as it is, times a vector from each member: part of a contraction on the CPU


class Slot(IntEnum):
    """The part that an array plays."""

    MATRIX = 0  # A or LU
    PIVOTS = 1  # read for Source.FACTORS, written for Product.FACTORS
    SIDES = 2  # B
    RESULT = 3  # LU, X, the inverse, det, sign, rcond or P
    SECOND = 4  # logabsdet or L
    THIRD = 5  # U
    INFO = 6


@dataclass(frozen=True)
class Problem:
    """What a call asks for, whatever the sizes and layouts of its arrays."""

    source: Source
    product: Product
    dtype: np.dtype[Any]
    device: str
    strategy: str
    slots: tuple[Slot, ...]  # of the operands, then of the results
    checked: bool = False  # whether a non-zero `info` raises
    pivot: bool = True
    upper: bool = False
    unitriangular: bool = False
    left: bool = True
    adjoint: bool = False
    vector: bool = False
    p_indices: bool = False

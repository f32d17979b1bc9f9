"""Names the matrices of a staged call before any of them has an address."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gpulinalg._gpu.body import ABSENT


class Buffer(NamedTuple):
    """Memory of a run. The call's arrays have the first places, and a `Schedule` gives out the others."""

    place: int
    offset: int = 0


NONE = Buffer(ABSENT)


class View(NamedTuple):
    """A matrix for each member. Strides count bytes."""

    buffer: Buffer
    members: Sequence[int]  # a stride for each axis of the task's members
    rows: int
    row: int
    extents: Sequence[int]  # of the loop over the columns
    columns: Sequence[int]

    @property
    def cols(self) -> int:
        return math.prod(self.extents)

    @property
    def col(self) -> int:
        """The stride of columns that are evenly spaced, as those of all but B and X are."""
        return self.columns[-1]

    @property
    def transposed(self) -> "View":
        return View(self.buffer, self.members, self.cols, self.col, [self.rows], [self.row])

    def part(self, top: int, bottom: int, left: int, right: int) -> "View":
        buffer = Buffer(self.buffer.place, self.buffer.offset + top * self.row + left * self.col)
        return View(buffer, self.members, bottom - top, self.row, [right - left], [self.col])


def dense_steps(extents: Sequence[int]) -> list[int]:
    """The strides of C order, in elements."""
    return [math.prod(extents[axis + 1 :]) for axis in range(len(extents))]

"""How a team holds a matrix for Cholesky. The limits rest on counts of instructions and registers."""

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu.holding import Holding, Share, registers_of
from gpulinalg._gpu.probe import Card
from gpulinalg._gpu.team_layout import odd_vectors
from gpulinalg._gpu.teams import size_class
from gpulinalg._gpu.tiling import WARP

_THIN_REGISTERS = 56  # with fewer of a real triangle to a thread, a block does better with half the warps


class Staircase(Holding):
    """See staircase.cuh."""

    warp_bytes = 22 << 10  # each warp repeats a step's scalar work

    def lanes(self, task: Task, proposed: int, team_bytes: int, card: Card) -> int:
        is_thin = task.dtype.kind == "f" and registers_of(task, task.n**2) // 2 <= _THIN_REGISTERS * proposed
        return proposed // 2 if proposed > 2 * WARP and is_thin else proposed

    def general(self, task: Task, size: int, lanes: int) -> Share:
        """The largest classes would not fit in registers, and are divided."""
        return Share(ceil_div(size if size <= 2 * WARP else task.n, _across(lanes)))

    def fitted(self, task: Task, lanes: int, is_roomy: bool) -> Share:
        cols, rows = ceil_div(task.n, _across(lanes)), ceil_div(task.n, lanes // _across(lanes))
        return Share(max(cols, 1), registers=registers_of(task, (cols + 4) * (rows + 3) // 2))

    def least_tile_bytes(self, task: Task, lanes: int) -> int:
        """The published column's. Only the smallest matrices have less."""
        down, size = lanes // _across(lanes), task.dtype.itemsize
        return down * odd_vectors(ceil_div(size_class(task), down), size) * size


def _across(lanes: int) -> int:
    """Of a grid that is square, or twice as high."""
    return 1 << (lanes.bit_length() - 1) // 2

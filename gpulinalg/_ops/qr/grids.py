"""How a GPU's team lies over a matrix for Householder reflectors. The thresholds rest on counts, not on timings."""

import math
from collections.abc import Callable
from typing import NamedTuple

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu import records
from gpulinalg._gpu.holding import registers_of
from gpulinalg._gpu.tiling import MAX_THREADS, WARP, power_of_two

_WARP_BYTES = 7 << 10  # of shared memory, so that 32 warps fit a multiprocessor
_HOLDING_WARP_BYTES = 12 << 10
HELD_BYTES, _MOST_HELD_BYTES = 72 * 4, 144 * 4  # in a lane's registers; the latter where a warp is the team
_OTHER_REGISTERS = {"f": 40, "d": 48, "F": 48, "D": 80}  # with which ptxas does not spill
_WARPS_BY_REGISTERS = {80: 24, 128: 16, 255: 8}  # of a multiprocessor


class Grid(NamedTuple):
    """See ``Grid`` in cuda/qr/scaling.cuh."""

    lanes: int
    down: int

    def leading(self, rows: int) -> int:
        """Neighbouring columns start in other banks."""
        return rows | 1 if self.down >= 16 else (ceil_div(rows, self.down) | 1) * self.down

    def room(self, elements: int) -> int:
        """So do neighbouring rooms."""
        return elements if self.lanes >= WARP else (ceil_div(elements, self.lanes) | 1) * self.lanes

    def slots(self, rows: int, cols: int) -> tuple[int, int]:
        """The rows and columns of a lane's part of a matrix."""
        return ceil_div(rows, self.down), ceil_div(cols, self.lanes // self.down)

    def held(self, rows: int, cols: int) -> int:
        """The elements that a lane holds of a matrix and a reflector."""
        high, wide = self.slots(rows, cols)
        return high * (wide + 1)


LIBRARY_GRID = Grid(MAX_THREADS, WARP)


def grid_for(task: Task, rows: int, cols: int, elements: int) -> Grid:
    """For a matrix that stays in a room of about so many `elements`.

    Few lanes waste the least, as all repeat the scalar work. Small calls share two kernels.
    """
    size = elements * task.dtype.itemsize
    if not records.is_large(task):
        return Grid(WARP, 4) if size <= 32 << 10 else Grid(MAX_THREADS, 16)
    lanes = min(power_of_two(ceil_div(size * WARP, _WARP_BYTES)), MAX_THREADS)
    across = min(power_of_two(ceil_div(cols, 4)), lanes)
    return Grid(lanes, min(lanes // across, WARP))


def best_grid(lanes: int, rows: int, cols: int) -> Grid:
    """With the fewest instructions in a step: for the products, the sums down each column, and the reflector."""

    def instructions(grid: Grid) -> float:
        high, wide = grid.slots(rows, cols)
        return high * wide + 1.5 * wide * math.log2(grid.down) + 3 * high

    return min((Grid(lanes, 1 << shift) for shift in range(lanes.bit_length())), key=instructions)


def holding_grid(
    task: Task, rows: int, cols: int, elements: int, also_held: Callable[[int], int] = lambda lanes: 0
) -> Grid | None:
    """For a large batch of matrices that up to a warp can hold in registers, as in cuda/qr/held.cuh.

    It has the fewest lanes that leave 16 warps their registers, and their rooms of about so many `elements`.
    `also_held` gives the elements that each of so many lanes would best hold at another time.
    """
    if not (records.is_large(task) and task.m * task.n):
        return None
    size = task.dtype.itemsize
    lanes = power_of_two(ceil_div(elements * size * WARP, _HOLDING_WARP_BYTES))
    while lanes < WARP and max(best_grid(lanes, rows, cols).held(rows, cols), also_held(lanes)) * size > HELD_BYTES:
        lanes *= 2
    grid = best_grid(min(lanes, WARP), rows, cols)
    return grid if grid.held(rows, cols) * size <= _MOST_HELD_BYTES else None


def warps_holding(task: Task, elements: int) -> int:
    """Those for which a multiprocessor has registers, if each lane holds so many elements."""
    needed = min(registers_of(task, elements) + _OTHER_REGISTERS[task.dtype.char], 255)
    return max(warps for registers, warps in _WARPS_BY_REGISTERS.items() if registers >= needed)

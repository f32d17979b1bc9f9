"""How the teams of LU and of the inverse hold a matrix. The limits rest on counts of instructions and registers."""

from dataclasses import dataclass

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu.holding import Holding, Share, registers_of
from gpulinalg._gpu.probe import Card
from gpulinalg._gpu.teams import lane_rows
from gpulinalg._gpu.tiling import MAX_THREADS, VECTOR_BYTES, WARP, round_up

_STEP_GROUP = 4  # a panel starts at a multiple
_FEW_COLS, _MOST_COLS = 8, 24  # of a panel. More save few instructions, and take long to compile
_GENERAL_REGISTERS, _PANEL_REGISTERS, _ROOMY_REGISTERS = 64, 104, 160  # for a panel, with 16, 12 and 8 warps resident
_SLAB_VECTORS = 32  # of a thread


@dataclass(frozen=True)
class Panels(Holding):
    """See elimination.cuh."""

    riders: int = 0  # right-hand sides that are further columns
    warp_bytes = 22 << 10  # only one warp of a team works on a panel

    def lanes(self, task: Task, proposed: int, team_bytes: int, card: Card) -> int:
        while proposed < WARP // 2 and not self._is_one_panel(task, proposed):
            proposed *= 2
        # Every warp gets the registers that one needs for a panel.
        return min(proposed, MAX_THREADS // 2) if 2 * team_bytes < card.shared_bytes else proposed

    def general(self, task: Task, size: int, lanes: int) -> Share:
        fits = registers_of(task, _FEW_COLS * lane_rows(size, lanes)) <= _GENERAL_REGISTERS
        return Share(_FEW_COLS if fits else _STEP_GROUP)

    def fitted(self, task: Task, lanes: int, is_roomy: bool) -> Share:
        """Even panels, and a last one for the rest, which has few rows. A wide matrix may end before that."""
        budget = _ROOMY_REGISTERS if is_roomy else _PANEL_REGISTERS
        width = round_up(task.n + self.riders, VECTOR_BYTES // task.dtype.itemsize)

        def column(first: int) -> int:
            return registers_of(task, lane_rows(task.m - first, lanes))

        last = cols = 0
        if not self._is_one_panel(task, lanes) or not task.m * task.n:
            most = max(_STEP_GROUP, min(_MOST_COLS, budget // column(0)) // _STEP_GROUP * _STEP_GROUP)
            rest = max(1, task.n - (WARP if task.n > WARP and task.dtype.itemsize <= 8 else WARP // 2))
            cols = max(round_up(ceil_div(rest, ceil_div(rest, most)), _STEP_GROUP), min(most, _FEW_COLS))
            last = round_up(rest, cols)
            while last < task.n and (task.n - last) * column(last) > budget:
                last += cols
        registers = cols and (cols + 4) * column(0)
        if last >= min(task.m, task.n):
            return Share(cols, registers=registers)
        registers = max(registers, (width - last + 2) * column(last))
        return Share(cols, lane_rows(task.m - last, lanes), width - last, registers)

    def _is_one_panel(self, task: Task, lanes: int) -> bool:
        elements = (task.n + self.riders - 1) * lane_rows(task.m, lanes)
        return task.n <= WARP and registers_of(task, elements) <= _PANEL_REGISTERS


class Slabs(Holding):
    """See inverse_per_team.cu. The warps hold as many columns each, and the tile is padded to fit."""

    block_row_bytes = 8 + 34  # a swap and a position, and a share of the Handover

    def lanes(self, task: Task, proposed: int, team_bytes: int, card: Card) -> int:
        if task.dtype.char == "d" and task.n <= 3 * WARP:
            proposed = min(proposed, 6 * WARP)  # two such blocks have room for their registers, but not two of eight
        vectors, warps = _vectors(task), max(proposed // WARP, least_warps(task))
        return proposed if warps == 1 else WARP * ceil_div(vectors, ceil_div(vectors, warps))

    def fitted(self, task: Task, lanes: int, is_roomy: bool) -> Share:
        cols = self.tile_cols(task, lanes) // ceil_div(lanes, WARP)
        spare = 5 if lanes < WARP < cols else 4  # as ptxas was seen to need
        return Share(cols, registers=registers_of(task, (cols + spare) * lane_rows(task.m, lanes)))

    def tile_cols(self, task: Task, lanes: int) -> int:
        return round_up(task.n, ceil_div(lanes, WARP) * VECTOR_BYTES // task.dtype.itemsize)


def least_warps(task: Task) -> int:
    """That hold the whole matrix in registers."""
    return ceil_div(_vectors(task), max(_SLAB_VECTORS // ceil_div(task.m, WARP), 1))


def _vectors(task: Task) -> int:
    return ceil_div(task.n * task.dtype.itemsize, VECTOR_BYTES)

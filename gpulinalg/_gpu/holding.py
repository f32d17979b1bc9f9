"""What a team holds of its matrix in registers. A family's subclass shapes the team for its method."""

from typing import NamedTuple

from gpulinalg._core.task import Task
from gpulinalg._gpu.probe import Card

_WORD_BYTES = 4


class Share(NamedTuple):
    """What a thread holds. See ``TeamShape`` in per_team.cuh."""

    cols: int = 0
    last_rows: int = 0
    last_cols: int = 0
    registers: int = 0  # of a thread


class Holding:
    """Nothing but a right-hand side."""

    # Fewer lanes for each matrix save instructions, but fewer warps then fit in shared memory. On an H100 this much for
    # each warp was the fastest, from n = 12 to 128.
    warp_bytes = 16 << 10
    block_row_bytes = 0  # the least scratch for each row, in a team of several warps

    def lanes(self, task: Task, proposed: int, team_bytes: int, card: Card) -> int:
        """For a large batch. `proposed` follows from `warp_bytes`."""
        return proposed

    def fitted(self, task: Task, lanes: int, is_roomy: bool) -> Share:
        """For a large batch. If a multiprocessor `is_roomy`, shared memory leaves its few threads all registers."""
        return Share()

    def general(self, task: Task, size: int, lanes: int) -> Share:
        """For small batches of up to `size` rows and columns."""
        return Share()

    def tile_cols(self, task: Task, lanes: int) -> int:
        return task.n

    def least_tile_bytes(self, task: Task, lanes: int) -> int:
        return 0


def registers_of(task: Task, elements: int) -> int:
    return elements * task.dtype.itemsize // _WORD_BYTES

"""What a family tells the drivers of its device code. It needs no CuPy."""

from typing import Any, NamedTuple

import numpy as np

from gpulinalg._core.task import Task
from gpulinalg._gpu.holding import Holding

ABSENT = -1  # the place of an array that a call lacks


class Band(NamedTuple):
    """The diagonals ``lowest <= column - row <= highest`` of a matrix."""

    lowest: int
    highest: int


class Body(NamedTuple):
    """For one task. With the name ``Lu``, cuda/lu/per_team.cu defines ``LuPerTeam``, and so on for each driver."""

    name: str
    read: Band  # the part of the matrix that the results depend on
    nrhs: int  # the columns of B, or of the identity, that a team solves for
    row_bytes: int  # of scratch in shared memory, for each row of the matrix
    options: tuple[int, ...] = ()  # the fields that its C++ type adds to ``Call``
    variant: tuple[bool, ...] = ()  # that type's template arguments, which spare compiling other kinds of call
    # How a team works:
    holding: Holding = Holding()
    rhs_beside: bool = False  # the right-hand sides are further columns of the matrix's tile
    reads_either_way: bool = False  # the tile may hold the transpose, which spares a column-major matrix a turn
    prefix: str = ""  # of its files, where a family has several bodies, such as "spectral/eigh_"

    def file(self, driver: str) -> str:
        return f"{self.prefix or self.name.lower() + '/'}{driver}.cu"


class Resident(NamedTuple):
    """A body of cuda/drivers/resident.cuh, for one task."""

    file: str
    template: tuple[str | int | np.dtype[Any], ...]  # of its C++ type: the name, and what follows the task's dtype
    lanes: int  # of a team: a power of two, up to 256
    room_bytes: int  # for each team; a multiple of an element's
    options: tuple[int, ...] = ()  # the fields that its type adds to ``Sized``
    shares: int = 1  # the teams that divide a member's right-hand sides
    pools: bool = False  # whether the teams of a block work in step, and gain from being many, up to 32
    warps: int = 8  # for which a multiprocessor must have registers

    @property
    def shared_bytes(self) -> int:
        """Of a warp, or of a team that is a block, which has 16 bytes for each warp to talk through."""
        return self.room_bytes + self.lanes // 2 if self.lanes > 32 else self.room_bytes * 32 // self.lanes


def place(task: Task, *names: str) -> int:
    """That of the task's array with one of these names."""
    return next((index for index, role in enumerate(task.roles) if role.name in names), ABSENT)


def rhs_places(task: Task) -> tuple[int, int]:
    """Those of B and of X."""
    found = {role.is_operand: index for index, role in enumerate(task.roles) if role.has_rhs}
    return found.get(True, ABSENT), found.get(False, ABSENT)


def operand_count(task: Task) -> int:
    return sum(role.is_operand for role in task.roles)

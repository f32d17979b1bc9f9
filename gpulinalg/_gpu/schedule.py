"""Launches and library calls that are prepared once for a plan, and repeated in that order by every run."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cupy
from cupy.cuda.function import CNumpyArray

from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.task import Task
from gpulinalg._gpu import probe
from gpulinalg._gpu.body import operand_count
from gpulinalg._gpu.call import ARRAYS, axes_needed
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import Axes, device_index, loop, record
from gpulinalg._gpu.libraries import Batched, Looped, Matrices, Strided, column_chunks
from gpulinalg._gpu.tiling import MAX_THREADS, round_up
from gpulinalg._gpu.views import NONE, Buffer, View, dense_steps

OUTCOME, _ZEROED, _TEMPORARY = range(ARRAYS, ARRAYS + 3)  # the places after the call's arrays
ALIGNMENT = 256
_LIBRARIES = {"looped": Looped, "batched": Batched, "fused": Strided}
_POINTER_BYTES = 8
_POINTER_ARRAYS, _ZERO_BYTES = 3, 16  # as in prepare_workspace

Run = Callable[[int, list[int]], None]  # takes the addresses of the outcome and of the call's arrays


class Schedule:
    """All temporaries lie in one workspace. It holds a member once, however often its operands are broadcast."""

    def __init__(self, task: Task, strategy: str) -> None:
        self.task, self.card, self._room = task, probe.card(task.device), axes_needed(task)
        self._numbers, self.count = self._numbering([any(axis.strides[: operand_count(task)]) for axis in task.members])
        self._library = _LIBRARIES[strategy](task.dtype)
        self._bytes = {_ZEROED: 0, _TEMPORARY: 0}
        self._steps: list[Callable[[list[int]], None]] = []  # each takes the address of every place
        self._pointed: dict[Buffer, tuple[Buffer, Sequence[int], Buffer]] = {}  # matrices, strides and pointer array

    def finish(self) -> Run:
        """The result holds nothing of a run, so threads can share it."""
        self._prepare_workspace()
        steps, zeroed, total = self._steps, self._bytes[_ZEROED], sum(self._bytes.values())
        absent = [0] * (ARRAYS - len(self.task.roles))

        def run(outcome: int, arrays: list[int]) -> None:
            workspace = cupy.cuda.alloc(total)
            addresses = [*arrays, *absent, outcome, workspace.ptr, workspace.ptr + zeroed, 0]  # the last is NONE's
            for step in steps:
                step(addresses)

        return run

    def temporary(self, member_bytes: int, *, zeroed: bool = False) -> Buffer:
        return self._allocate(self.count * member_bytes, _ZEROED if zeroed else _TEMPORARY)

    def spacing(self, view: View) -> int:
        """The bytes from each member of the workspace to the next, or less than 0 if they do not ascend evenly."""
        moving = [(stride, number) for stride, number in zip(view.members, self._numbers, strict=True) if number]
        step = moving[-1][0] if moving else 0
        return step if all(stride == step * number for stride, number in moving) else -1

    def kernel(self, file: str, template: str, *arguments: Any, shared_bytes: int = 0) -> Any:
        return load(device_index(self.task.device), file, instance(template, *arguments), shared_bytes)

    def launch(
        self,
        kernel: Any,
        grid: int,
        block: tuple[int, ...],
        buffers: Sequence[Buffer],
        shared_bytes: int = 0,
        **fields: int | Iterable[int],
    ) -> None:
        """Of a kernel that takes one `record` with these fields, and then pointers."""
        self._launch(kernel, grid, block, [record(**fields)], buffers, shared_bytes)

    def call(self, routine: str, *arguments: View | Buffer | int | str) -> None:
        """A method of the strategy's library. It gets a `View` as `Matrices`, and a `Buffer` as its address."""
        library = self._library
        late = [(at, self._late(value)) for at, value in enumerate(arguments) if isinstance(value, View | Buffer)]

        def step(addresses: list[int]) -> None:
            values = list(arguments)
            for at, find in late:
                values[at] = find(addresses)
            getattr(library, routine)(*values)

        self._steps.append(step)

    def solve(self, routine: str, *arguments: View | Buffer | int | str, x: View) -> None:
        """Likewise, for a routine whose last arguments are the right-hand sides and their sizes."""
        for first, columns in column_chunks(self._leading(x), x.cols):
            self.call(routine, *arguments, x.part(0, x.rows, first, first + columns), x.rows, columns)

    def _launch(
        self, kernel: Any, grid: int, block: tuple[int, ...], records: list[Any], used: Sequence[Buffer], shared: int
    ) -> None:
        by_value, size = tuple(map(CNumpyArray, records)), (grid,)
        self._steps.append(
            lambda addresses: kernel(size, block, (*by_value, *[addresses[at] + by for at, by in used]), shared)
        )

    def _prepare_workspace(self) -> None:
        """Put the launch that makes the zeros and the pointer arrays before all others. One is nearly always enough."""
        kernel = self.kernel("drivers/staging.cu", "prepare_workspace", self._room)
        zeros, unused = self._bytes[_ZEROED] // _ZERO_BYTES, (NONE, [0] * len(self._numbers), NONE)
        arrays, grid = (
            [*self._pointed.values(), *[unused] * _POINTER_ARRAYS],
            ceil_div(max(zeros, self.count), MAX_THREADS),
        )
        for first in range(0, max(len(self._pointed), 1), _POINTER_ARRAYS):
            matrices, strides, pointers = zip(*arrays[first : first + _POINTER_ARRAYS], strict=True)
            members = loop(self._members(*strides, only=self._numbers), self._room)
            self.launch(
                kernel, grid, (MAX_THREADS,), [Buffer(_ZEROED), *matrices, *pointers], members=members, zeros=zeros
            )
            self._steps.insert(0, self._steps.pop())

    def _late(self, value: View | Buffer) -> Callable[[list[int]], Any]:
        """What finds a library's argument, once the addresses are known."""
        if isinstance(value, Buffer):
            return lambda addresses: addresses[value.place] + value.offset
        pointers = NONE
        if isinstance(self._library, Batched):
            if value.buffer not in self._pointed:
                self._pointed[value.buffer] = value.buffer, value.members, self.temporary(_POINTER_BYTES)
            pointers = self._pointed[value.buffer][2]
        (place, offset), (table, at), axes = value.buffer, pointers, self._members(value.members, only=self._numbers)
        rest = self._leading(value), axes, self.count, self.spacing(value) // self.task.dtype.itemsize
        return lambda addresses: Matrices(addresses[place] + offset, addresses[table] + at, *rest)

    def _leading(self, view: View) -> int:
        return view.rows if view.cols == 1 else view.col // self.task.dtype.itemsize

    def _allocate(self, size: int, place: int = _TEMPORARY) -> Buffer:
        buffer = Buffer(place, self._bytes[place])
        self._bytes[place] += round_up(size, ALIGNMENT)
        return buffer

    def _numbering(self, moves: Sequence[int]) -> tuple[list[int], int]:
        """Steps that count the members in C order along the axes that move, and that count."""
        extents = [axis.extent if move else 1 for axis, move in zip(self.task.members, moves, strict=True)]
        steps = [step if move else 0 for step, move in zip(dense_steps(extents), moves, strict=True)]
        return steps, math.prod(extents)

    def _members(self, *strides: Sequence[int], only: Sequence[int] | None) -> Axes:
        """The loop over the members, less the axes along which `only` does not move."""
        return [
            (1 if only is not None and not only[index] else axis.extent, [array[index] for array in strides])
            for index, axis in enumerate(self.task.members)
        ]

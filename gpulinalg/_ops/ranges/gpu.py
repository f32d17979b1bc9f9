"""Writes a range with one launch."""

from collections.abc import Sequence
from typing import Any

from gpulinalg._core.operation import Runner
from gpulinalg._core.sizes import ceil_div
from gpulinalg._core.spec import Spec
from gpulinalg._gpu.alignment import aligned_specs, aligning
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import device_index, on_device, record, refuse_capture
from gpulinalg._ops.ranges import cpu
from gpulinalg._ops.ranges.rules import Range

_THREADS = 256
_MAX_BLOCKS = 2048  # enough to fill a card; each block prepares the range anew, so more would only repeat that
_OPERANDS = ("start", "stop", "base")
_NULL = 0


def build(problem: Range, arrays: Sequence[Any]) -> Runner:
    count = 2 + problem.of_powers
    arrays, factors = aligned_specs(arrays)
    operands, result = arrays[:count], arrays[count]
    device, grid = device_index(result.device), (min(ceil_div(result.size, _THREADS), _MAX_BLOCKS),)
    kernel = load(device, "ranges/ranges.cu", instance("fill_range", result.dtype, problem.of_powers))
    host = cpu.build(problem, arrays)
    sizes = (result.size, max(result.size - problem.endpoint, 1), result.strides[0])
    # The words of an `Operand` that the kernel reads for itself, or None.
    on_gpu = [
        [0, 0, 0, 0, ord(spec.dtype.kind), spec.dtype.itemsize]
        if isinstance(spec, Spec) and spec.device != "cpu"
        else None
        for spec in operands
    ]

    def fill(*arguments: Any) -> None:
        out, misfit = (*arguments[count:], None)[:2]
        if misfit is not None:
            refuse_capture("wait to see whether the points fit their dtype", "Pass numbers, or a float dtype")
        elif not any(on_gpu):
            host.check(arguments[:count], result.size)
        words, pointers = [], [_NULL] * len(_OPERANDS)
        for index, described in enumerate(on_gpu):
            words += described or [*host.words(_OPERANDS[index], arguments[index]), 0, 0]
            pointers[index] = arguments[index] if described else _NULL
        if not result.size:
            return
        request = record(sizes=sizes, operands=words + [0] * 6 * (len(_OPERANDS) - count))
        kernel(grid, (_THREADS,), (request, *pointers, out, _NULL if misfit is None else misfit))
        if misfit is not None:
            position, value = misfit.get()
            if position:
                raise problem.overflow(int(position) - 1, value)

    return on_device(device, aligning(fill, factors, operands=count))

"""Prepares launches of the kernels in cuda/redo.cu, which put right what cuBLAS and cuSOLVER get wrong."""

import math
from collections.abc import Sequence

import cupy
import numpy as np

from gpulinalg._gpu.call import columns_of, options
from gpulinalg._gpu.compile import instance, load
from gpulinalg._gpu.launch import blocks, device_index, loop, record
from gpulinalg._gpu.staging import Staging, Strides, linear
from gpulinalg._core.operation import Array
from gpulinalg._problem import Source
from gpulinalg._strategy.gpu import card_of
from gpulinalg._gpu.tiling import careful_row_bytes, settles_suspects

_THREADS, _LANES_PER_PIVOT = 256, 4  # as in redo.cu
_RESIDUE_BYTES, _ALIGNMENT = 4, 16
_SCRATCH_BYTES = 64 << 20  # for all blocks together, unless one needs more


class Redo:
    """`strides` are those of the matrix, its factors, B and the working copy of X."""

    def __init__(self, staging: Staging, strides: Sequence[Strides]) -> None:
        task, room = staging.task, staging.room
        members = staging.members(*(array.members for array in strides), staging.numbers, only=staging.numbers)
        count, screens = math.prod(extent for extent, _ in members), settles_suspects(task)
        residues_at = _aligned(min(task.m, task.n) * careful_row_bytes(task)) if task.source is Source.MATRIX else 0
        slot_bytes = residues_at + screens * _aligned(task.n**2 * _RESIDUE_BYTES)
        slots = max(1, min(count, card_of(task).processors, _SCRATCH_BYTES // max(slot_bytes, 1)))
        job = record(
            members=loop(members, room),
            columns=loop([(extent, (step,)) for extent, (step, _) in columns_of(task)], room),
            rows=[array.row for array in strides],
            cols=[array.columns[-1] for array in strides],
            scratch=(slot_bytes, residues_at),
        )

        def kernel(template: str) -> cupy.cuda.Function:
            return load(device_index(task.device), "redo.cu", instance(template, task.dtype, room))

        self.constants, self.slots, self.scratch_bytes = (job, options(task)), slots, slots * slot_bytes
        self.screen = linear(kernel("screen"), count * task.n * _LANES_PER_PIVOT, *self.constants) if screens else None
        self.redo = kernel("redo")

    def __call__(self, matrix: Array, factors: Array, sides: Array, x: Array, swaps: Array, findings: Array) -> None:
        """`x` holds the library's solutions, or is None."""
        if self.screen is not None:
            self.screen(factors, findings)
        scratch = cupy.empty(self.scratch_bytes, np.uint8)
        self.redo((self.slots,), (_THREADS,), (*self.constants, matrix, factors, sides, x, swaps, findings, scratch))


def _aligned(size: int) -> int:
    return blocks(size, _ALIGNMENT) * _ALIGNMENT

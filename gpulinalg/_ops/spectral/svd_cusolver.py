"""The SVD by cuSOLVER, between the two steps of ``SvdStep``. A member that it does not finish is done by the second."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupy_backends.cuda.libs import cusolver

from gpulinalg._core.task import Task
from gpulinalg._gpu import resident
from gpulinalg._gpu.body import Resident
from gpulinalg._gpu.call import Launcher
from gpulinalg._gpu.libraries import INT_MAX
from gpulinalg._gpu.tiling import MAX_THREADS, round_up
from gpulinalg._ops.spectral.svd_gpu import FILE, SCRATCH_REALS
from gpulinalg._ops.spectral.svd_shapes import Tall, tall

_MOST_BATCH = 1 << 15  # keeps the size of gesvdjBatched's own workspace far inside an int
_INFO_BYTES, _ALIGNMENT = 4, 16


class Parts(NamedTuple):
    """Of the workspace, as in ``SvdStep``: the bytes of a member's, or their addresses."""

    scratch: int
    copy: int
    left: int
    right: int
    values: int
    undo: int
    info: int


def launcher(task: Task, *, batched: bool) -> Launcher:
    shape, size, real = tall(task), task.dtype.itemsize, np.finfo(task.dtype).dtype.itemsize
    rows, cols, vectors = shape
    left, right = (rows, cols) if batched else (vectors, cols * bool(vectors))
    matrices = rows * cols * size, rows * left * size, cols * right * size
    pitches = Parts(SCRATCH_REALS * cols * real, *matrices, cols * real, real, _INFO_BYTES)
    sized = Resident(FILE, (), MAX_THREADS, round_up(sum(pitches), _ALIGNMENT))
    members = resident.run_length(task, sized)
    starts = [members * before for before in itertools.accumulate(pitches[:-1], initial=0)]
    options = (vectors, batched, *itertools.chain(*zip(starts, pitches, strict=True)))
    before, after = (
        resident.step(task, sized._replace(template=("SvdStep", first), options=options)) for first in ("true", "false")
    )
    library = _gesvdj_batched if batched else _gesvd

    def routine(name: str) -> Any:
        return getattr(cusolver, "sdcz"["fdFD".index(task.dtype.char)] + name)

    def launch(_: None, *arrays: Any) -> None:
        for workspace, first, stop in resident.workspaces(task, sized):
            before(arrays, workspace, first, stop)

            def member(index: int, workspace: int = workspace) -> Parts:
                return Parts(*(workspace + at + index * pitch for at, pitch in zip(starts, pitches, strict=True)))

            if cols and rows * max(cols, vectors) <= INT_MAX:
                library(routine, size, shape, member, stop - first)
            after(arrays, workspace, first, stop)

    return launch


def _gesvd(routine: Callable[[str], Any], size: int, shape: Tall, member: Callable[[int], Parts], count: int) -> None:
    (m, n, vectors), handle, gesvd = shape, cupy.cuda.device.get_cusolver_handle(), routine("gesvd")
    job, elements = ord("N" if not vectors else "S" if vectors == n else "A"), routine("gesvd_bufferSize")(handle, m, n)
    if elements < 0:  # it has overflowed
        return
    work = cupy.cuda.alloc(elements * size)
    for at in map(member, range(count)):
        gesvd(handle, job, job, m, n, at.copy, m, at.values, at.left, m, at.right, n, work.ptr, elements, 0, at.info)


def _gesvdj_batched(
    routine: Callable[[str], Any], size: int, shape: Tall, member: Callable[[int], Parts], count: int
) -> None:
    (m, n, vectors), handle = shape, cupy.cuda.device.get_cusolver_handle()
    job = cusolver.CUSOLVER_EIG_MODE_VECTOR if vectors else cusolver.CUSOLVER_EIG_MODE_NOVECTOR
    settings = cusolver.createGesvdjInfo()
    try:
        for first in range(0, count, _MOST_BATCH):
            at, batch = member(first), min(count - first, _MOST_BATCH)
            problem = handle, job, m, n, at.copy, m, at.values, at.left, m, at.right, n
            elements = routine("gesvdjBatched_bufferSize")(*problem, settings, batch)
            work = cupy.cuda.alloc(elements * size)
            routine("gesvdjBatched")(*problem, work.ptr, elements, at.info, settings, batch)
    finally:
        cusolver.destroyGesvdjInfo(settings)

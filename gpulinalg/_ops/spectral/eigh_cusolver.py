"""Runs cuSOLVER's eigensolvers, on runs of members short enough for its 32-bit workspace."""

import dataclasses
from typing import Any

import cupy
from cupy_backends.cuda.libs import cublas, cusolver

from gpulinalg._core.task import Task
from gpulinalg._gpu import resident
from gpulinalg._gpu.body import Resident
from gpulinalg._gpu.call import Launcher
from gpulinalg._ops.spectral.eigh_api import has_vectors

_ROUTINES = {"f": "ssyev", "d": "dsyev", "F": "cheev", "D": "zheev"}
_MOST_MEMBERS = 16_384  # syevjBatched takes over 1,000 elements of workspace for each, however small
_INT_BYTES = 4
_TEMPORARIES = slice(3, 6)  # their places in eigh_library.cu


def launcher(task: Task, before: Resident, after: Resident, is_batched: bool) -> Launcher:
    n, real_bytes = task.n, task.roles[1].dtype.itemsize
    widened = dataclasses.replace(task, roles=task.roles[:1] * _TEMPORARIES.stop)
    load, store = (resident.step(widened, body) for body in (before, after))
    job = cusolver.CUSOLVER_EIG_MODE_VECTOR if has_vectors(task) else cusolver.CUSOLVER_EIG_MODE_NOVECTOR
    solve, routine = _syevj_batched if is_batched else _syevd, _ROUTINES[task.dtype.char]
    sizes = n * real_bytes, real_bytes, _INT_BYTES  # of a member's part in each temporary
    absent = (None,) * (_TEMPORARIES.start - len(task.roles))

    def launch(_: None, *arrays: Any) -> None:
        for rooms, first, stop in resident.workspaces(task, before):
            values, _, infos = temporaries = [cupy.cuda.alloc((stop - first) * size) for size in sizes]
            origins = [temporary.ptr - first * size for temporary, size in zip(temporaries, sizes, strict=True)]
            load((*arrays, *absent, *origins), rooms, first, stop)
            step = _MOST_MEMBERS if is_batched else 1
            for at in range(0, stop - first, step):
                matrices = job, cublas.CUBLAS_FILL_MODE_LOWER, n, rooms + at * before.room_bytes, n
                arguments = cupy.cuda.device.get_cusolver_handle(), *matrices, values.ptr + at * sizes[0]
                solve(task, routine, arguments, infos.ptr + at * _INT_BYTES, min(step, stop - first - at))
            store((*arrays, *absent, *origins), rooms, first, stop)

    return launch


def _syevd(task: Task, routine: str, arguments: tuple[int, ...], info: int, count: int) -> None:
    elements = getattr(cusolver, f"{routine}d_bufferSize")(*arguments)
    workspace = cupy.cuda.alloc(elements * task.dtype.itemsize)
    getattr(cusolver, f"{routine}d")(*arguments, workspace.ptr, elements, info)


def _syevj_batched(task: Task, routine: str, arguments: tuple[int, ...], infos: int, count: int) -> None:
    settings = cusolver.createSyevjInfo()
    try:
        elements = getattr(cusolver, f"{routine}jBatched_bufferSize")(*arguments, settings, count)
        workspace = cupy.cuda.alloc(elements * task.dtype.itemsize)
        getattr(cusolver, f"{routine}jBatched")(*arguments, workspace.ptr, elements, infos, settings, count)
    finally:
        cusolver.destroySyevjInfo(settings)

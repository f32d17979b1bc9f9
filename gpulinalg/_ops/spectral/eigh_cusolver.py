"""Runs cuSOLVER's eigensolvers, on runs of members short enough for its 32-bit workspace."""

import dataclasses
from typing import Any

import cupy
import numpy as np
from cupy_backends.cuda.libs import cublas, cusolver

from gpulinalg._core.task import Task
from gpulinalg._gpu import resident
from gpulinalg._gpu.body import Resident
from gpulinalg._gpu.call import Launcher
from gpulinalg._ops.spectral.eigh_api import has_vectors

_ROUTINES = {"f": "ssyev", "d": "dsyev", "F": "cheev", "D": "zheev"}
_MOST_MEMBERS = 16_384  # syevjBatched takes over 1,000 elements of workspace for each, however small
_INT_BYTES = 4
_TEMPORARIES = slice(3, 7)  # their places in eigh_library.cu


def launcher(task: Task, body: Resident, working: np.dtype[Any], scratch_bytes: int, is_batched: bool) -> Launcher:
    """A workspace holds the scratch of all its members, then their matrices, their values and their infos."""
    n, widened = task.n, dataclasses.replace(task, roles=task.roles[:1] * _TEMPORARIES.stop)
    measure, load, redo, store = (
        resident.step(widened, body._replace(options=(*body.options, scratch_bytes, step))) for step in range(4)
    )
    job = cusolver.CUSOLVER_EIG_MODE_VECTOR if has_vectors(task) else cusolver.CUSOLVER_EIG_MODE_NOVECTOR
    solve, most = (_syevj_batched, _MOST_MEMBERS) if is_batched else (_syevd, 1)
    sizes = np.array([scratch_bytes, body.room_bytes, n * np.finfo(working).dtype.itemsize, _INT_BYTES])
    whole = body._replace(room_bytes=int(sizes.sum()), shares=1)
    absent = (None,) * (_TEMPORARIES.start - len(task.roles))

    def launch(_: None, *arrays: Any) -> None:
        handle = cupy.cuda.device.get_cusolver_handle()
        for workspace, first, stop in resident.workspaces(task, whole):
            origins = workspace + (stop - first) * (sizes.cumsum() - sizes) - first * sizes  # where member 0 would lie
            run = (*arrays, *absent, *origins.tolist()), 0, first * body.shares, stop * body.shares
            measure(*run)
            load(*run)
            for member in range(first, stop, most):
                matrices, values, infos = (origins + member * sizes)[1:].tolist()
                arguments = handle, job, cublas.CUBLAS_FILL_MODE_LOWER, n, matrices, n, values
                solve(working, arguments, infos, min(most, stop - member))
            redo(*run)
            store(*run)

    return launch


def _routine(dtype: np.dtype[Any], ending: str) -> Any:
    return getattr(cusolver, _ROUTINES[dtype.char] + ending)


def _syevd(dtype: np.dtype[Any], arguments: tuple[int, ...], info: int, count: int) -> None:
    elements = _routine(dtype, "d_bufferSize")(*arguments)
    workspace = cupy.cuda.alloc(elements * dtype.itemsize)
    _routine(dtype, "d")(*arguments, workspace.ptr, elements, info)


def _syevj_batched(dtype: np.dtype[Any], arguments: tuple[int, ...], infos: int, count: int) -> None:
    settings = cusolver.createSyevjInfo()
    try:
        elements = _routine(dtype, "jBatched_bufferSize")(*arguments, settings, count)
        workspace = cupy.cuda.alloc(elements * dtype.itemsize)
        _routine(dtype, "jBatched")(*arguments, workspace.ptr, elements, infos, settings, count)
    finally:
        cusolver.destroySyevjInfo(settings)

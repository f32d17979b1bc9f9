"""cuSOLVER's Householder routines, for each room of a workspace in turn."""

import itertools
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np
from cupy_backends.cuda.libs import cublas, cusolver

from gpulinalg._gpu.libraries import Looped, Matrices, column_chunks

_MOST_ROWS = 2**23  # the size of orgqr's workspace overflows near twice as many
_MOST_ELEMENTS = 2**28  # of the reflectors that ormqr gets at a time, as its workspace grows with them
_INFO_BYTES = 4


def serves(rows: int) -> bool:
    return rows <= _MOST_ROWS


class Reflectors(Looped):
    """`k` of them, in matrices of `m` rows. `run` comes from `resident.workspaces`. Places in a room count bytes."""

    def __init__(
        self, dtype: np.dtype[Any], run: Sequence[int], room_bytes: int, taus: int, a: int, m: int, k: int, ld: int
    ) -> None:
        super().__init__(dtype)
        workspace, first, stop = run
        self.rooms = range(workspace, workspace + (stop - first) * room_bytes, room_bytes)
        self.taus, self.a, self.m, self.k, self.ld = taus, a, m, k, ld
        self._prefix = "un" if dtype.kind == "c" else "or"

    def geqrf(self, n: int) -> None:
        calls = [(self.m, n, room + self.a, self.ld, room + self.taus) for room in self.rooms]
        if self.k:
            self._run("geqrf", calls, calls[0][:-1])

    def orgqr(self, columns: int) -> None:
        calls = [(self.m, columns, self.k, room + self.a, self.ld, room + self.taus) for room in self.rooms]
        self._run(f"{self._prefix}gqr", calls, calls[0])

    def ormqr(self, adjoint: bool, c: int, columns: int) -> None:
        """Multiply by Q or its adjoint. `c` has the reflectors' leading dimension."""
        size, most, ld = self.dtype.itemsize, _MOST_ELEMENTS // max(self.m, 1), self.ld
        turning = cublas.CUBLAS_OP_C if self.dtype.kind == "c" else cublas.CUBLAS_OP_T
        modes = cublas.CUBLAS_SIDE_LEFT, turning if adjoint else cublas.CUBLAS_OP_N
        runs = range(0, self.k, most)[:: 1 if adjoint else -1]
        for (left, width), top in itertools.product(column_chunks(ld, columns), runs):
            a, taus, part = self.a + top * (ld + 1) * size, self.taus + top * size, c + (top + left * ld) * size
            sizes = self.m - top, width, min(most, self.k - top)
            calls = [(*modes, *sizes, room + a, ld, room + taus, room + part, ld) for room in self.rooms]
            self._run(f"{self._prefix}mqr", calls, calls[0])

    def substitute(self, adjoint: bool, c: int, ld: int, columns: int) -> None:
        """Solve with R or its adjoint."""
        for left, width in column_chunks(ld, columns if self.k else 0):
            r, x = self._in_rooms(self.a, self.ld), self._in_rooms(c + left * ld * self.dtype.itemsize, ld)
            self.trsm("C" if adjoint and self.dtype.kind == "c" else "NT"[adjoint], True, False, r, x, self.k, width)

    def _in_rooms(self, place: int, ld: int) -> Matrices:
        return Matrices(self.rooms.start + place, 0, ld, [(len(self.rooms), [self.rooms.step])], len(self.rooms), 0)

    def _run(self, name: str, calls: Sequence[Sequence[int]], sizing: Sequence[int]) -> None:
        handle, routine = cupy.cuda.device.get_cusolver_handle(), self.routine(cusolver, name)
        elements = self.routine(cusolver, f"{name}_bufferSize")(handle, *sizing)
        workspace, info = cupy.cuda.alloc(max(elements, 1) * self.dtype.itemsize), cupy.cuda.alloc(_INFO_BYTES)
        for arguments in calls:
            routine(handle, *arguments, workspace.ptr, elements, info.ptr)

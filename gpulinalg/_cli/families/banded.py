"""Tridiagonal and pentadiagonal solves. "transposed" is a grid whose lines run along its first axis."""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gpulinalg as gl
from gpulinalg._cli.cases import Case, Operands
from gpulinalg._cli.recipes import UNCHECKED, sharing
from gpulinalg._cli.workload import Function, Recipe, Toolkit, Workload
from gpulinalg._core.operation import Array

_MOST_LOOPED = 2048  # members; beyond, a loop in Python loses to one long system


def _bandwidths(case: Case) -> tuple[int, int]:
    return (case.workload.diagonals // 2,) * 2


def _operands(data: Operands) -> list[Array]:
    """`ab` with zeros in its corners, and `B`. Some rows are swapped, yet a peer that does not pivot is stable."""
    case, (side, _) = data.case, _bandwidths(data.case)
    ab = data.noise(case.matrices, case.shape) / (4 * side)
    ab[:, side] += 1
    rows = np.arange(case.n) + np.arange(-side, side + 1)[:, None]
    ab *= np.where(rows % 8 == 7, 16, 1) * ((rows >= 0) & (rows < case.n))
    return [data.batch_of(ab), data.noises((case.n, case.nrhs))]


def _placed(case: Case, adopt: Function, array: Array, rank: int) -> Array:
    if case.layout != "transposed" or array.ndim == rank:
        return adopt(np.ascontiguousarray(array))
    placed = adopt(np.ascontiguousarray(array.T))
    return placed.swapaxes(0, -1)


def _arrange_banded(data: Operands, adopt: Function, for_peer: bool) -> list[Any]:
    return [_bandwidths(data.case), *(_placed(data.case, adopt, array, 2) for array in data.arrays)]


def _arrange_tridiagonal(data: Operands, adopt: Function, for_peer: bool) -> list[Array]:
    """The peers want three diagonals of length n, by rows."""
    ab, B = data.arrays
    dl, d, du = (_placed(data.case, adopt, np.roll(ab[..., 1 + k, :], k, -1), 1) for k in (1, 0, -1))
    return [dl if for_peer else dl[..., 1:], d, du if for_peer else du[..., :-1], _placed(data.case, adopt, B, 2)]


def _reference(ab: Array, B: Array) -> Array:
    from scipy.linalg import solve_banded

    side = len(ab) // 2
    return B / ab[side] if len(B) == 1 else solve_banded((side, side), ab, B)


def _work(case: Case) -> tuple[float, float]:
    width = case.workload.diagonals
    return case.n * (case.matrices * width + 2 * case.columns), case.n * width * (
        case.matrices * width + 3 * case.columns
    )


def _gtsv(kit: Toolkit, dl: Array, d: Array, du: Array, B: Array) -> Array:
    """A batch is one long system, as zeros part its members."""
    if d.size == 1:
        return B / d
    routine = kit.scipy.get_lapack_funcs("gtsv", [d])
    return routine(dl.ravel()[1:], d.ravel(), du.ravel()[:-1], B.reshape(d.size, -1))[3].reshape(B.shape)


def _gbsv(kit: Toolkit, case: Case, ab: Array, B: Array) -> Array:
    joined = np.moveaxis(ab, -2, 0).reshape(ab.shape[-2], -1)
    if joined.shape[1] == 1:
        return B / joined[len(joined) // 2]
    return kit.scipy.solve_banded(_bandwidths(case), joined, B.reshape(joined.shape[1], -1), **UNCHECKED).reshape(
        B.shape
    )


def _scipy(looping: bool, kit: Toolkit, case: Case) -> Function | None:
    if looping and not 1 < case.matrices <= _MOST_LOOPED:
        return None
    solve = partial(_gtsv, kit) if case.workload.diagonals == 3 else partial(_gbsv, kit, case)
    way = (lambda *arrays: np.stack(list(map(solve, *arrays)))) if looping else sharing(case, solve)
    return way if case.workload.diagonals == 3 else lambda _, *arrays: way(*arrays)


def _jax(kit: Toolkit, case: Case) -> Function | None:
    from jax.lax.linalg import tridiagonal_solve

    return sharing(case, tridiagonal_solve) if case.n > 2 else None


@functools.cache
def _thomas(numba: Any) -> Function:
    """The loop that people write for themselves. It does not pivot."""

    @numba.njit(parallel=True, error_model="numpy")
    def thomas(dl: Array, d: Array, du: Array, b: Array, x: Array, shares: int) -> None:
        count, n = b.shape
        for share in numba.prange(shares):
            upper = np.empty(n, d.dtype)
            for line in range(share * count // shares, (share + 1) * count // shares):
                c, y = du[line, 0] / d[line, 0], b[line, 0] / d[line, 0]
                upper[0], x[line, 0] = c, y
                for i in range(1, n):
                    pivot = d[line, i] - dl[line, i] * c
                    c, y = du[line, i] / pivot, (b[line, i] - dl[line, i] * y) / pivot
                    upper[i], x[line, i] = c, y
                for i in range(n - 2, -1, -1):
                    y = x[line, i] - upper[i] * y
                    x[line, i] = y

    return thomas


def _one_rhs_each(recipe: Recipe) -> Recipe:
    return lambda kit, case: recipe(kit, case) if case.nrhs == 1 and 1 < case.batch == case.matrices else None


def _numba(kit: Toolkit, case: Case) -> Function:
    def solve(dl: Array, d: Array, du: Array, B: Array) -> Array:
        X = np.empty_like(B)
        _thomas(kit.xp)(dl, d, du, B[..., 0], X[..., 0], kit.xp.get_num_threads())
        return X

    return solve


def _cusparse(kit: Toolkit, case: Case) -> Function | None:
    """Neither routine pivots. A call includes a copy of what it overwrites."""
    import cupy

    prefix, handle = "sdcz"["fdFD".index(np.dtype(case.dtype).char)], cupy.cuda.device.get_cusparse_handle()
    interleaved = case.layout == "transposed"
    name = prefix + ("gtsvInterleavedBatch" if interleaved else "gtsv2StridedBatch")
    sizes: Callable[..., tuple[int, ...]] = (
        (lambda *data: (0, case.n, *data, case.batch))
        if interleaved
        else (lambda *data: (case.n, *data, case.batch, case.n))
    )
    workspace: list[Array] = []

    def solve(dl: Array, d: Array, du: Array, B: Array) -> Array:
        arrays = dl, d, du.T.copy() if interleaved else du, B.T.copy().T if interleaved else B.copy()
        arguments = handle, *sizes(*(array.data.ptr for array in arrays))
        if not workspace:
            workspace.append(cupy.empty(getattr(kit.xp, f"{name}_bufferSizeExt")(*arguments) + 1, np.uint8))
        getattr(kit.xp, name)(*arguments, workspace[0].data.ptr)
        return arrays[-1]

    return solve if case.n > 2 else None


def _workload(function: Function, diagonals: int, arrange: Function, **peers: Recipe) -> Workload:
    return Workload(
        function,
        _operands,
        _work,
        {"scipy": partial(_scipy, False), **peers},
        other_ways={"scipy": partial(_scipy, True)},
        reference=_reference,
        layouts=("contiguous", "transposed", "broadcast"),
        diagonals=diagonals,
        arrange=arrange,
    )


WORKLOADS = {
    "solve_tridiagonal": _workload(
        gl.solve_tridiagonal,
        3,
        _arrange_tridiagonal,
        jax=_jax,
        numba=_one_rhs_each(_numba),
        cusparse=_one_rhs_each(_cusparse),
    ),
    "solve_banded": _workload(gl.solve_banded, 5, _arrange_banded),
}

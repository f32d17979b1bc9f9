"""LU's routines, the rules that lead to them, and their failures."""

from collections.abc import Sequence

import numpy as np

from gpulinalg._core.batched import INT32, Call
from gpulinalg._core.checks import Checked
from gpulinalg._core.errors import SingularMatrixError, StrategyError
from gpulinalg._core.failures import first, indexed, on_host, reporting
from gpulinalg._core.operation import Array, Operation
from gpulinalg._core.sizes import same
from gpulinalg._core.task import Routine

BAD_PIVOTS = -1  # the info of a member whose given pivots are out of range

_zero_pivot = reporting(SingularMatrixError, "is singular: its pivot {} is exactly zero")


def _failure(operation: Operation, operands: Sequence[Array], info: Array) -> Exception:
    info = on_host(info)
    if not (info == BAD_PIVOTS).any():
        return _zero_pivot(operation, operands, info)
    (LU, given, *_), index = operands, first(info == BAD_PIVOTS)
    m, pivots = LU.shape[-2], on_host(np.broadcast_to(given, (*info.shape, given.shape[-1]))[index])
    least = np.arange(1, len(pivots) + 1)
    (position,) = first((pivots < least) | (pivots > m))
    message = (
        f"{operation.name}: {indexed('pivots', (*index, position))} is {pivots[position]}, "
        f"but must be from {position + 1} to {m}, as pivots count from 1."
    )
    if ((pivots >= least - 1) & (pivots < m)).all():
        message += " These look 0-based, as SciPy's and CuPy's are: add 1."
    return ValueError(message)


def _routine(name: str) -> Routine:
    return Routine("lu", name, _failure)


# These factor a matrix. It is always A itself that is factored, because its transpose has other pivots.
GETRF, LU, GESV, INV, DET, SLOGDET, RCOND = map(_routine, ["getrf", "lu", "gesv", "inv", "det", "slogdet", "rcond"])
# These are given its factors.
LU_UNPACK, GETRS, LU_SLOGDET = map(_routine, ["lu_unpack", "getrs", "lu_slogdet"])


def lu_factor(call: Call, *, pivot: bool, check_errors: bool = True) -> Checked:
    _require_batched_routine(call)
    call.declare("LU", by_columns=True)
    call.declare("pivots", dtype=INT32)
    return call.done(GETRF, checked=check_errors, in_place="A", pivot=pivot)


def lu(call: Call, *, pivot: bool, p_indices: bool) -> Checked:
    _require_batched_routine(call)
    _declare_permutation(call, p_indices)
    return call.done(LU, checked=not pivot, pivot=pivot)


def lu_unpack(call: Call, *, p_indices: bool, check_errors: bool) -> Checked:
    _declare_permutation(call, p_indices)
    return call.done(LU_UNPACK, checked=check_errors)


def lu_solve(call: Call, *, left: bool, adjoint: bool, vector: bool, check_errors: bool) -> Checked:
    call.declare("X", by_columns=True)
    return call.done(
        GETRS, checked=check_errors, in_place="B", transpose=bool(adjoint) == bool(left), conjugate=adjoint
    )


def det(call: Call) -> Checked:
    return call.done(DET)


def slogdet(call: Call) -> Checked:
    call.declare("logabsdet", dtype=call.real_dtype)
    return call.done(SLOGDET)


def lu_slogdet(call: Call, *, check_errors: bool) -> Checked:
    call.declare("logabsdet", dtype=call.real_dtype)
    return call.done(LU_SLOGDET, checked=check_errors)


def rcond(call: Call) -> Checked:
    call.declare("rcond", dtype=call.real_dtype)
    return call.done(RCOND)


def _declare_permutation(call: Call, p_indices: bool) -> None:
    if p_indices:
        call.declare("P", ("m",), dtype=INT32)


def _require_batched_routine(call: Call) -> None:
    """Here, so that `meta` says it too."""
    if call.device != "cpu" and call.strategy == "batched" and not same(call.sizes["m"], call.sizes["n"]):
        raise StrategyError(
            'on a GPU, "batched" factors only square matrices, as cuBLAS does; '
            f'A has shape {call.operands["A"].shape}. Use "auto" or "looped".'
        )

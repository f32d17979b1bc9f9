"""LU factorisation."""

from typing import NamedTuple

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.lu import rules


class LUFactors(NamedTuple):
    """The result of `lu_factor`."""

    LU: Array
    pivots: Array


class LUFactorsInfo(NamedTuple):
    """The result of `lu_factor_ex`."""

    LU: Array
    pivots: Array
    info: Array


class PLU(NamedTuple):
    """The result of `lu` and `lu_unpack`."""

    P: Array
    L: Array
    U: Array


_FACTORS, _UNPACKED = "LU(m,n), pivots(r)", "P(m,m), L(m,r), U(r,n)"
_LU_FACTOR = batched(
    "lu_factor",
    f"A(m,n) -> {_FACTORS}",
    "pivot",
    rules.lu_factor,
    LUFactors,
    advice="lu_factor_ex reports this in info instead",
)
_LU_FACTOR_EX = batched(
    "lu_factor_ex", f"A(m,n) -> {_FACTORS}, info()", "pivot check_errors", rules.lu_factor, LUFactorsInfo
)
_LU = batched(
    "lu",
    f"A(m,n) -> {_UNPACKED}",
    "pivot p_indices",
    rules.lu,
    PLU,
    advice="with pivot=True, any matrix can be factored",
)
_LU_UNPACK = batched(
    "lu_unpack", f"{_FACTORS} -> {_UNPACKED}", "p_indices check_errors", rules.lu_unpack, PLU, integers="pivots"
)


@_LU_FACTOR.defines
def lu_factor(
    A: Array, *, pivot: bool = True, strategy: str = "auto", out: tuple[Array, ...] | None = None
) -> LUFactors:
    """Factor each matrix into the packed form that `lu_solve` takes.

    Parameters
    ----------
    A : array_like of shape (..., m, n)
        The matrices.
    pivot : bool
        Whether to swap rows. Without, the result is accurate only for matrices that need no swaps, such as
        diagonally dominant or positive definite ones.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results. Passing `A` as the first factors it in place.

    Returns
    -------
    LU : array of shape (..., m, n)
        ``U`` on and above the diagonal, and ``L`` without its unit diagonal below. Column-major.
    pivots : int32 array of shape (..., min(m, n))
        Row ``i`` was swapped with row ``pivots[i]``, counting from 1 as LAPACK does. Without pivoting, 1, 2, 3...

    Raises
    ------
    SingularMatrixError
        If a matrix is exactly singular, or a pivot rounds to zero.
    """
    return run(_LU_FACTOR, (A,), (pivot, strategy), out)


@_LU_FACTOR_EX.defines
def lu_factor_ex(
    A: Array,
    *,
    pivot: bool = True,
    check_errors: bool = False,
    strategy: str = "auto",
    out: tuple[Array, ...] | None = None,
) -> LUFactorsInfo:
    """Like `lu_factor`, but report singular members in `info`.

    With pivoting, the factors of a singular member are still complete and right.

    Parameters
    ----------
    A : array_like of shape (..., m, n)
        The matrices.
    pivot : bool
        Whether to swap rows. Without, the result is accurate only for matrices that need no swaps, such as
        diagonally dominant or positive definite ones.
    check_errors : bool
        Raise `SingularMatrixError` if any `info` is not 0. On a GPU this waits for the result.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results. Passing `A` as the first factors it in place.

    Returns
    -------
    LU : array of shape (..., m, n)
        ``U`` on and above the diagonal, and ``L`` without its unit diagonal below. Column-major.
    pivots : int32 array of shape (..., min(m, n))
        Row ``i`` was swapped with row ``pivots[i]``, counting from 1 as LAPACK does. Without pivoting, 1, 2, 3...
    info : int32 array with the batch axes of A
        0, or the 1-based position of the first zero pivot, if a matrix is exactly singular or a pivot rounds to zero.
    """
    return run(_LU_FACTOR_EX, (A,), (pivot, check_errors, strategy), out)


@_LU.defines
def lu(
    A: Array,
    *,
    pivot: bool = True,
    p_indices: bool = False,
    strategy: str = "auto",
    out: tuple[Array, ...] | None = None,
) -> PLU:
    """Factor each matrix as ``A = P @ L @ U``. A singular matrix is fine when pivoting.

    Parameters
    ----------
    A : array_like of shape (..., m, n)
        The matrices.
    pivot : bool
        Whether to swap rows. Without, the result is accurate only for matrices that need no swaps, such as
        diagonally dominant or positive definite ones.
    p_indices : bool
        Return `P` as int32 row indices, with ``A = L[P] @ U`` for one matrix, as ``scipy.linalg.lu`` does.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    P : array of shape (..., m, m)
        The permutation. With `p_indices`, int32 of shape ``(..., m)``.
    L : array of shape (..., m, min(m, n))
        Lower triangular, with a unit diagonal.
    U : array of shape (..., min(m, n), n)
        Upper triangular.

    Raises
    ------
    SingularMatrixError
        If `pivot` is false and a pivot is zero, or rounds to zero.
    """
    return run(_LU, (A,), (pivot, p_indices, strategy), out)


@_LU_UNPACK.defines
def lu_unpack(
    LU: Array,
    pivots: Array,
    *,
    p_indices: bool = False,
    check_errors: bool = True,
    strategy: str = "auto",
    out: tuple[Array, ...] | None = None,
) -> PLU:
    """Spread packed factors into ``P``, ``L`` and ``U``.

    Parameters
    ----------
    LU : array_like of shape (..., m, n)
        Factors from `lu_factor` or ``torch.linalg.lu_factor``.
    pivots : integer array_like of shape (..., min(m, n))
        Their row swaps, counting from 1. Add 1 to those of SciPy and CuPy.
    p_indices : bool
        Return `P` as int32 row indices, with ``A = L[P] @ U`` for one matrix, as ``scipy.linalg.lu`` does.
    check_errors : bool
        If false, a member that would raise gives NaN in `L` and `U` instead, and a GPU is not waited for.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    P : array of shape (..., m, m)
        The permutation. With `p_indices`, int32 of shape ``(..., m)``.
    L : array of shape (..., m, min(m, n))
        Lower triangular, with a unit diagonal.
    U : array of shape (..., min(m, n), n)
        Upper triangular.

    Raises
    ------
    ValueError
        If a pivot is out of range.
    """
    return run(_LU_UNPACK, (LU, pivots), (p_indices, check_errors, strategy), out)

"""Linear and triangular solves."""

from typing import NamedTuple

from gpulinalg._api.binding import linalg_operation, runs
from gpulinalg._operation import Array
from gpulinalg._rules import linalg as rules
from gpulinalg._run import run


class SolutionInfo(NamedTuple):
    """The result of `solve_ex`."""

    result: Array
    info: Array


_SOLVE = linalg_operation(rules.solve, "A B", "left pivot vector")
_SOLVE_EX = linalg_operation(rules.solve_ex, "A B", "left pivot vector check_errors", SolutionInfo)
_LU_SOLVE = linalg_operation(rules.lu_solve, "LU pivots B", "left adjoint vector check_errors")
_SOLVE_TRIANGULAR = linalg_operation(
    rules.solve_triangular, "A B", "upper left unitriangular adjoint vector check_errors"
)


@runs(_SOLVE)
def solve(
    A: Array,
    B: Array,
    *,
    left: bool = True,
    pivot: bool = True,
    vector: bool = False,
    strategy: str = "auto",
    out: Array | None = None,
) -> Array:
    """Solve ``A @ X = B`` for each matrix, by LU factorisation.

    A matrix that broadcasts against many right-hand sides is factored once.

    Parameters
    ----------
    A : array_like, (..., n, n)
        The matrices.
    B : array_like, (n,), (..., n, k), or (..., k, n) with ``left=False``
        The right-hand sides. Batch axes broadcast.
    left : bool
        Solve ``A @ X = B`` if true, and ``X @ A = B`` if false.
    pivot : bool
        Whether to swap rows. Without, the result is accurate only for matrices that need no swaps, such as
        diagonally dominant or positive definite ones.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    strategy : {"auto", "looped", "batched", "fused"}
        The code that runs. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    X : array, shaped like `B` after broadcasting

    Raises
    ------
    SingularMatrixError
        If a matrix is exactly singular, or a pivot rounds to zero.
    """
    return run(_SOLVE, (A, B), (left, pivot, vector, strategy), out)


@runs(_SOLVE_EX)
def solve_ex(
    A: Array,
    B: Array,
    *,
    left: bool = True,
    pivot: bool = True,
    vector: bool = False,
    check_errors: bool = False,
    strategy: str = "auto",
    out: tuple[Array, ...] | None = None,
) -> SolutionInfo:
    """Like `solve`, but report singular members in `info` and solve the others.

    Parameters
    ----------
    A : array_like, (..., n, n)
        The matrices.
    B : array_like, (n,), (..., n, k), or (..., k, n) with ``left=False``
        The right-hand sides. Batch axes broadcast.
    left : bool
        Solve ``A @ X = B`` if true, and ``X @ A = B`` if false.
    pivot : bool
        Whether to swap rows. Without, the result is accurate only for matrices that need no swaps, such as
        diagonally dominant or positive definite ones.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    check_errors : bool
        Raise `SingularMatrixError` if any `info` is not 0. On a GPU this waits for the result.
    strategy : {"auto", "looped", "batched", "fused"}
        The code that runs. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    result : array, shaped like `B` after broadcasting
        All NaN for a singular member.
    info : int32 array, with the batch axes of `A`
        0, or the 1-based position of the first zero pivot, if a matrix is exactly singular or a pivot rounds to zero.
    """
    return run(_SOLVE_EX, (A, B), (left, pivot, vector, check_errors, strategy), out)


@runs(_LU_SOLVE)
def lu_solve(
    LU: Array,
    pivots: Array,
    B: Array,
    *,
    left: bool = True,
    adjoint: bool = False,
    vector: bool = False,
    check_errors: bool = True,
    strategy: str = "auto",
    out: Array | None = None,
) -> Array:
    """Solve ``A @ X = B`` from the factors of ``A``.

    Parameters
    ----------
    LU, pivots : array_like, (..., n, n) and (..., n)
        Factors from `lu_factor` or ``torch.linalg.lu_factor``. Add 1 to the pivots of SciPy and CuPy.
    B : array_like, (n,), (..., n, k), or (..., k, n) with ``left=False``
        The right-hand sides. Batch axes broadcast.
    left : bool
        Solve ``A @ X = B`` if true, and ``X @ A = B`` if false.
    adjoint : bool
        Solve with the conjugate transpose of the matrix.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    check_errors : bool
        If false, a member that would raise gives NaN instead, and a GPU is not waited for.
    strategy : {"auto", "looped", "batched", "fused"}
        The code that runs. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    X : array, shaped like `B` after broadcasting
        Matrices are column-major.

    Raises
    ------
    ValueError
        If a pivot is out of range.
    SingularMatrixError
        If ``U`` has a zero on its diagonal.
    """
    return run(_LU_SOLVE, (LU, pivots, B), (left, adjoint, vector, check_errors, strategy), out)


@runs(_SOLVE_TRIANGULAR)
def solve_triangular(
    A: Array,
    B: Array,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    adjoint: bool = False,
    vector: bool = False,
    check_errors: bool = True,
    strategy: str = "auto",
    out: Array | None = None,
) -> Array:
    """Solve ``A @ X = B`` for each triangular matrix.

    Parameters
    ----------
    A : array_like, (..., n, n)
        The matrices.
    B : array_like, (n,), (..., n, k), or (..., k, n) with ``left=False``
        The right-hand sides. Batch axes broadcast.
    upper : bool
        Which triangle of `A` to read. The other may hold anything.
    left : bool
        Solve ``A @ X = B`` if true, and ``X @ A = B`` if false.
    unitriangular : bool
        Take the diagonal to be all ones, and do not read it.
    adjoint : bool
        Solve with the conjugate transpose of the matrix.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    check_errors : bool
        If false, a member that would raise gives NaN instead, and a GPU is not waited for.
    strategy : {"auto", "looped", "batched", "fused"}
        The code that runs. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    X : array, shaped like `B` after broadcasting
        Matrices are column-major.

    Raises
    ------
    SingularMatrixError
        If the diagonal has a zero.
    """
    return run(_SOLVE_TRIANGULAR, (A, B), (upper, left, unitriangular, adjoint, vector, check_errors, strategy), out)

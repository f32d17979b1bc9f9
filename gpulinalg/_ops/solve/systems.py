"""Linear systems."""

from typing import NamedTuple

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.solve import rules


class SolutionInfo(NamedTuple):
    """The result of `solve_ex`."""

    result: Array
    info: Array


_SIGNATURE, _OPTIONS = "A(n,n), B(n,k?) -> X(n,k?)", "left pivot vector"
_SOLVE = batched(
    "solve",
    _SIGNATURE,
    f"{_OPTIONS} assume_a",
    rules.solve,
    words="assume_a",
    advice="solve_ex gives NaN for it instead, and reports it in info",
)
_SOLVE_EX = batched(
    "solve_ex",
    f"{_SIGNATURE}, info()",
    f"{_OPTIONS} check_errors assume_a",
    rules.solve,
    SolutionInfo,
    words="assume_a",
)


@_SOLVE.defines
def solve(
    A: Array,
    B: Array,
    *,
    left: bool = True,
    pivot: bool = True,
    vector: bool = False,
    assume_a: str = "general",
    strategy: str = "auto",
    out: Array | None = None,
) -> Array:
    """Solve ``A @ X = B`` for each matrix.

    A matrix that broadcasts against many right-hand sides is factored once.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices.
    B : array_like of shape (n,) or (..., n, k)
        The right-hand sides. Batch axes broadcast.
    left : bool
        If false, solve ``X @ A = B``. `B` is then ``(..., k, n)``, and a vector is a row.
    pivot : bool
        Whether to swap rows. Without, the result is accurate only for matrices that need no swaps, such as
        diagonally dominant or positive definite ones.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    assume_a : str
        ``"general"``, or ``"pos"`` if `A` is Hermitian positive definite: then only its lower triangle is read, and
        Cholesky takes the place of LU. SciPy's ``"gen"`` and ``"positive definite"`` work too.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    X : array
        Shaped like `B` after broadcasting.

    Raises
    ------
    SingularMatrixError
        If a matrix is exactly singular, or a pivot rounds to zero.
    NotPositiveDefiniteError
        If `assume_a` is ``"pos"``, and a matrix is not.
    """
    return run(_SOLVE, (A, B), (left, pivot, vector, assume_a, strategy), out)


@_SOLVE_EX.defines
def solve_ex(
    A: Array,
    B: Array,
    *,
    left: bool = True,
    pivot: bool = True,
    vector: bool = False,
    check_errors: bool = False,
    assume_a: str = "general",
    strategy: str = "auto",
    out: tuple[Array, ...] | None = None,
) -> SolutionInfo:
    """Like `solve`, but report the members that fail in `info`, and solve the others.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices.
    B : array_like of shape (n,) or (..., n, k)
        The right-hand sides. Batch axes broadcast.
    left : bool
        If false, solve ``X @ A = B``. `B` is then ``(..., k, n)``, and a vector is a row.
    pivot : bool
        Whether to swap rows. Without, the result is accurate only for matrices that need no swaps, such as
        diagonally dominant or positive definite ones.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    check_errors : bool
        Raise if any `info` is not 0. On a GPU this waits for the result.
    assume_a : str
        ``"general"``, or ``"pos"`` if `A` is Hermitian positive definite: then only its lower triangle is read, and
        Cholesky takes the place of LU. SciPy's ``"gen"`` and ``"positive definite"`` work too.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    result : array
        Shaped like `B` after broadcasting. All NaN for a member that failed.
    info : int32 array with the batch axes of A
        0, or the 1-based position of the first zero pivot, if a matrix is exactly singular or a pivot rounds to zero.
        With ``"pos"``, the order of the first leading minor that is not positive.
    """
    return run(_SOLVE_EX, (A, B), (left, pivot, vector, check_errors, assume_a, strategy), out)

"""Triangular solves."""

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.triangular import rules

_SOLVE_TRIANGULAR = batched(
    "solve_triangular",
    "A(n,n), B(n,k?) -> X(n,k?)",
    "upper left unitriangular adjoint vector check_errors",
    rules.solve_triangular,
)


@_SOLVE_TRIANGULAR.defines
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
    A : array_like of shape (..., n, n)
        The matrices.
    B : array_like of shape (n,) or (..., n, k)
        The right-hand sides. Batch axes broadcast.
    upper : bool
        Which triangle of `A` to read. The other may hold anything.
    left : bool
        If false, solve ``X @ A = B``. `B` is then ``(..., k, n)``, and a vector is a row.
    unitriangular : bool
        Take the diagonal to be all ones, and do not read it.
    adjoint : bool
        Solve with the conjugate transpose of the matrix.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    check_errors : bool
        If false, a member that would raise gives NaN instead, and a GPU is not waited for.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    X : array
        Shaped like `B` after broadcasting. Matrices are column-major.

    Raises
    ------
    SingularMatrixError
        If the diagonal has a zero.
    """
    return run(_SOLVE_TRIANGULAR, (A, B), (upper, left, unitriangular, adjoint, vector, check_errors, strategy), out)

"""Solves with factors that are already computed."""

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.lu import rules

_LU_SOLVE = batched(
    "lu_solve",
    "LU(n,n), pivots(n), B(n,k?) -> X(n,k?)",
    "left adjoint vector check_errors",
    rules.lu_solve,
    integers="pivots",
)


@_LU_SOLVE.defines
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
    LU : array_like of shape (..., n, n)
        Factors from `lu_factor` or ``torch.linalg.lu_factor``.
    pivots : integer array_like of shape (..., n)
        Their row swaps, counting from 1. Add 1 to those of SciPy and CuPy.
    B : array_like of shape (n,) or (..., n, k)
        The right-hand sides. Batch axes broadcast.
    left : bool
        If false, solve ``X @ A = B``. `B` is then ``(..., k, n)``, and a vector is a row.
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
    ValueError
        If a pivot is out of range.
    SingularMatrixError
        If ``U`` has a zero on its diagonal.
    """
    return run(_LU_SOLVE, (LU, pivots, B), (left, adjoint, vector, check_errors, strategy), out)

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

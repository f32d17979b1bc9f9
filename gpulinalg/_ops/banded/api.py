"""Tridiagonal and banded solves."""

from collections.abc import Sequence

from gpulinalg._core.batched import batched
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._ops.banded import rules

_SOLVE_TRIDIAGONAL = batched(
    "solve_tridiagonal", "d(n), dl(n-1), du(n-1), B(n,k?) -> X(n,k?)", "vector check_errors", rules.solve_tridiagonal
)
_SOLVE_BANDED = batched(
    "solve_banded",
    "ab(l+u+1,n), B(n,k?) -> X(n,k?)",
    "l_and_u vector check_errors",
    rules.solve_banded,
    words="l_and_u",
)
_SOLVE_BANDED.normalise = lambda given: {**given, "l_and_u": rules.as_bandwidths(given["l_and_u"])}


@_SOLVE_TRIDIAGONAL.defines
def solve_tridiagonal(
    dl: Array,
    d: Array,
    du: Array,
    B: Array,
    *,
    vector: bool = False,
    check_errors: bool = True,
    strategy: str = "auto",
    out: Array | None = None,
) -> Array:
    """Solve ``A @ X = B`` for each tridiagonal matrix, with partial pivoting.

    The batch axes of all operands broadcast. Lines along any axis of a grid are read where they lie, so pass transposed
    views, not copies.

    Parameters
    ----------
    dl : array_like of shape (..., n - 1)
        The diagonal below the main one: ``dl[i]`` is ``A[i + 1, i]``.
    d : array_like of shape (..., n)
        The main diagonal. It may hold zeros.
    du : array_like of shape (..., n - 1)
        The diagonal above the main one: ``du[i]`` is ``A[i, i + 1]``.
    B : array_like of shape (n,) or (..., n, k)
        The right-hand sides.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    check_errors : bool
        If false, a member that would raise gives NaN instead, and a GPU is not waited for.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
        A GPU has neither ``"looped"`` nor ``"batched"``.
    out : array, optional
        Where to write the result. ``out=B`` solves in place.

    Returns
    -------
    X : array
        Shaped like `B` after broadcasting.

    Raises
    ------
    SingularMatrixError
        If a computed pivot is exactly zero. Unlike `solve`, it misses a singular matrix whose pivot rounding
        leaves tiny.
    """
    return run(_SOLVE_TRIDIAGONAL, (d, dl, du, B), (vector, check_errors, strategy), out)


@_SOLVE_BANDED.defines
def solve_banded(
    l_and_u: Sequence[int],
    ab: Array,
    B: Array,
    *,
    vector: bool = False,
    check_errors: bool = True,
    strategy: str = "auto",
    out: Array | None = None,
) -> Array:
    """Solve ``A @ X = B`` for each banded matrix, with partial pivoting.

    Parameters
    ----------
    l_and_u : pair of ints
        ``(l, u)``: the numbers of diagonals below and above the main one.
    ab : array_like of shape (..., l + u + 1, n)
        The diagonals, as in ``scipy.linalg.solve_banded``: ``ab[u + i - j, j]`` is ``A[i, j]``. The corners that stand
        for no element are not read.
    B : array_like of shape (n,) or (..., n, k)
        The right-hand sides. Batch axes broadcast.
    vector : bool
        Read `B` as a batch of vectors, ``(..., n)``. A `B` with one axis is always a vector.
    check_errors : bool
        If false, a member that would raise gives NaN instead, and a GPU is not waited for.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
        A GPU has neither ``"looped"`` nor ``"batched"``.
    out : array, optional
        Where to write the result. ``out=B`` solves in place.

    Returns
    -------
    X : array
        Shaped like `B` after broadcasting.

    Raises
    ------
    SingularMatrixError
        If a computed pivot is exactly zero. Unlike `solve`, it misses a singular matrix whose pivot rounding
        leaves tiny.
    """
    return run(_SOLVE_BANDED, (ab, B), (rules.as_bandwidths(l_and_u), vector, check_errors, strategy), out)

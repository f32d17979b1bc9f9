"""Eigenvalues and eigenvectors of Hermitian matrices."""

from typing import NamedTuple

from gpulinalg._core.batched import Call, batched
from gpulinalg._core.checks import Checked
from gpulinalg._core.errors import ShapeError
from gpulinalg._core.operation import Array
from gpulinalg._core.route import run
from gpulinalg._core.task import Routine, Task

_HEEV = Routine("spectral", "heev", extension="eigh_kernels")
_MOST_VECTORS = 32_700  # the workspace has a little over 2 n**2 elements


class Eigh(NamedTuple):
    """The result of `eigh`."""

    eigenvalues: Array
    eigenvectors: Array


def has_vectors(task: Task) -> bool:
    return task.roles[-1].name == "eigenvectors"


def _rule(call: Call, *, UPLO: str) -> Checked:
    """Kernels know only lower triangles. That of the transpose belongs to ``conj(A)``, whose vectors are conjugate."""
    if not isinstance(UPLO, str) or UPLO.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U'; got {UPLO!r}")
    n, upper = call.sizes["n"], UPLO.upper() == "U"
    if "eigenvectors" in call.results and isinstance(n, int) and n > _MOST_VECTORS:
        raise ShapeError(
            f"A has shape {call.operands['A'].shape}, but LAPACK counts its workspace in 32 bits: "
            f"eigenvectors are found for at most {_MOST_VECTORS} rows"
        )
    call.declare("eigenvalues", dtype=call.real_dtype)
    return call.done(_HEEV, flipped=["A"] if upper else [], conjugate=upper)


_EIGH = batched("eigh", "A(n,n) -> eigenvalues(n), eigenvectors(n,n)", "UPLO", _rule, Eigh, words="UPLO")
_EIGVALSH = batched("eigvalsh", "A(n,n) -> eigenvalues(n)", "UPLO", _rule, words="UPLO")


@_EIGH.defines
def eigh(A: Array, UPLO: str = "L", *, strategy: str = "auto", out: tuple[Array, ...] | None = None) -> Eigh:
    """The eigenvalues and eigenvectors of each Hermitian, or real symmetric, matrix.

    A member with NaN or infinity where it is read gives all NaN. Nothing is raised over values.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices. One triangle is read, without the imaginary part of its diagonal.
    UPLO : str
        ``"L"`` reads the lower triangle, and ``"U"`` the upper.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : tuple of arrays, optional
        Where to write the results.

    Returns
    -------
    eigenvalues : real array of shape (..., n)
        Ascending.
    eigenvectors : array of shape (..., n, n)
        Column ``i`` belongs to eigenvalue ``i``. The columns are orthonormal, for repeated eigenvalues too. Their signs
        or phases are unspecified.
    """
    return run(_EIGH, (A,), (UPLO, strategy), out)


@_EIGVALSH.defines
def eigvalsh(A: Array, UPLO: str = "L", *, strategy: str = "auto", out: Array | None = None) -> Array:
    """The eigenvalues of each Hermitian, or real symmetric, matrix.

    A member with NaN or infinity where it is read gives all NaN. Nothing is raised over values.

    Parameters
    ----------
    A : array_like of shape (..., n, n)
        The matrices. One triangle is read, without the imaginary part of its diagonal.
    UPLO : str
        ``"L"`` reads the lower triangle, and ``"U"`` the upper.
    strategy : str
        The code that runs: ``"auto"``, ``"looped"``, ``"batched"`` or ``"fused"``. See `explain`.
    out : array, optional
        Where to write the result.

    Returns
    -------
    eigenvalues : real array of shape (..., n)
        Ascending.
    """
    return run(_EIGVALSH, (A,), (UPLO, strategy), out)

"""Calls of NumPy's that reach each loop, and what NumPy alone makes of them."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy import linalg


def random(shape, dtype=float, seed=0):
    values = np.random.default_rng(seed).standard_normal((*shape, 2))
    return (values @ [1, 1j] if np.dtype(dtype).kind == "c" else 4 * values[..., 0]).astype(dtype)


def positive(shape, dtype=float):
    A = random(shape, dtype)
    return A @ adjoint(A) + np.eye(shape[-1], dtype=dtype)


def adjoint(A):
    return A.conj().swapaxes(-1, -2)


def _eigh(A, **options):
    values, vectors = linalg.eigh(A, **options)
    return values, vectors * values[..., None, :].astype(vectors.dtype) @ adjoint(vectors)


def _svd(A, **options):
    U, S, Vh = linalg.svd(A, **options)
    k = S.shape[-1]
    return S, U[..., :k] * S[..., None, :] @ Vh[..., :k, :], adjoint(U) @ U, Vh @ adjoint(Vh)


def _tall(A):
    return A[..., :-1]


def _wide(A):
    """Reversed, as the last sign of a complex QR is up to rounding where the determinant is real."""
    return A[..., :-1, ::-1]


# Each takes a batch of positive definite matrices. Vectors that are free up to a phase are multiplied out.
CALLS = {
    "matmul": lambda A: A @ _tall(A),
    "matmul shared": lambda A: A @ A[(0,) * (A.ndim - 2)],
    "matmul gram": lambda A: _wide(A) @ _wide(A).swapaxes(-1, -2),
    "matmul vector": lambda A: A[(0,) * (A.ndim - 1)] @ A,
    "vecdot": lambda A: np.vecdot(A[..., 0], A[..., 1, :]),
    "solve": lambda A: linalg.solve(A, _tall(A) + 1),
    "solve vector": lambda A: linalg.solve(A, np.ones(A.shape[-1], A.dtype)),
    "solve shared": lambda A: linalg.solve(A[(0,) * (A.ndim - 2)], A),
    "inv": linalg.inv,
    "det": linalg.det,
    "slogdet": linalg.slogdet,
    "cholesky": lambda A: linalg.cholesky(np.tril(A)),
    "cholesky upper": lambda A: linalg.cholesky(np.triu(A), upper=True),
    "eigh": lambda A: _eigh(np.tril(A)),
    "eigh upper": lambda A: _eigh(np.triu(A), UPLO="U"),
    "eigvalsh": lambda A: linalg.eigvalsh(np.tril(A)),
    "eigvalsh upper": lambda A: linalg.eigvalsh(np.triu(A), UPLO="U"),
    "svd full tall": lambda A: _svd(_tall(A)),
    "svd full wide": lambda A: _svd(_wide(A)),
    "svd reduced tall": lambda A: _svd(_tall(A), full_matrices=False),
    "svd reduced wide": lambda A: _svd(_wide(A), full_matrices=False),
    "svdvals tall": lambda A: linalg.svdvals(_tall(A)),
    "svdvals wide": lambda A: linalg.svdvals(_wide(A)),
    "qr tall": lambda A: linalg.qr(_tall(A)),
    "qr wide": lambda A: linalg.qr(_wide(A)),
    "qr complete": lambda A: linalg.qr(_tall(A), mode="complete"),
    "qr raw": lambda A: linalg.qr(_wide(A), mode="raw"),
}
if not hasattr(linalg._umath_linalg, "svd_s"):  # NumPy 2.0 has other gufuncs for these
    CALLS = {name: call for name, call in CALLS.items() if not name.startswith(("svd", "qr"))}
if hasattr(np, "matvec"):  # from NumPy 2.2
    CALLS["matvec"] = lambda A: np.matvec(_wide(A), A[..., 0])
    CALLS["vecmat"] = lambda A: np.vecmat(A[..., 0], _tall(A))


class Outcome(NamedTuple):
    results: tuple
    error: str
    warnings: set


def outcome(call, *args):
    results, error = (), ""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            results = call(*args)
        except (linalg.LinAlgError, FloatingPointError) as raised:
            error = repr(raised)
    return Outcome(results if isinstance(results, tuple) else (results,), error, {str(one.message) for one in caught})


def assert_same(got, expected):
    """Up to rounding, for matrices that are well conditioned."""
    assert got[1:] == expected[1:]
    for ours, numpys in zip(got.results, expected.results, strict=True):
        assert (type(ours), ours.dtype, ours.strides) == (type(numpys), numpys.dtype, numpys.strides)
        scale = abs(numpys[np.isfinite(numpys)]).max(initial=0)
        np.testing.assert_allclose(ours, numpys, rtol=0, atol=2000 * np.finfo(ours.dtype).eps * scale)


def rows(handle):
    """Each row of the report, as its function and who served it."""
    cells = [[cell.strip() for cell in line.split("  ") if cell] for line in handle.report().splitlines()[1:]]
    return [(row[0], row[-1]) for row in cells]

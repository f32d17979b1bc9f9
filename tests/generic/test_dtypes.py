"""Promotion, and factors that travel between strategies, devices and libraries."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_array_equal

import gpulinalg as gl
from tests.support import residuals
from tests.support.backends import each_dtype, on
from tests.support.cases import naming
from tests.support.matrices import gaussian, general

PROMOTIONS = [
    ("bool", "bool", "float64"),
    ("int8", "uint8", "float64"),
    ("int64", "uint64", "float64"),
    ("float16", "float16", "float32"),
    ("float16", "int8", "float32"),
    ("float16", "int32", "float64"),
    ("float32", "bool", "float32"),
    ("float32", "int16", "float32"),
    ("float32", "int32", "float64"),
    ("float32", "float64", "float64"),
    ("float32", "complex64", "complex64"),
    ("float64", "complex64", "complex128"),
    ("int64", "complex64", "complex128"),
]


@on(strategy="auto")
def test_operands_promote_as_numpys_do(backend):
    for one, other, promoted in PROMOTIONS:
        (n, *_) = backend.sizes(promoted, (3,))
        A, x = np.tri(n)[::-1], np.eye(n)[0]
        for first, second in [(one, other), (other, one)]:
            with naming(first, second):
                X = backend.run(gl.solve, A.astype(first), (A @ x).astype(second))
                assert_array_equal(X, x.astype(promoted), strict=True)


@on(strategy="auto")
def test_converting_an_operand_keeps_its_subnormals(backend):
    tiny = np.finfo(np.float32).smallest_subnormal
    assert_array_equal(backend.run(gl.solve, np.eye(3), np.full(3, tiny)), np.full(3, float(tiny)), strict=True)


@on("cpu")
def test_float32_is_computed_in_float32(backend):
    """The second pivot, 1 + 2**-24, rounds to 1, and only then does the third cancel."""
    A = np.array([[1, 2**-24, 0], [-1, 1, 1], [0, 1, 1]], np.float32)
    assert backend.run(gl.det, A.astype(float)) == pytest.approx(2**-24)
    assert backend.run(gl.det, A) == 0


@on(strategy="auto")
def test_pivots_may_have_any_integer_dtype(backend):
    A, b = general((5, 3, 3), float), gaussian((3,), float)
    LU, pivots = residuals.lapack_factors(A)
    for dtype in ["i1", "u1", "i2", "u2", "u4", "i8", "u8", *([] if backend.on_gpu else [">i4", ">u8"])]:
        with naming(dtype):
            residuals.assert_solves(A, b, backend.run(gl.lu_solve, LU, pivots.astype(dtype), b))


def test_factors_and_pivots_broadcast_against_each_other(backend):
    LU, pivots = residuals.lapack_factors(general((4, 3, 3), float))
    B = gaussian((3, 2), float)
    for factors in [(LU[0], pivots), (LU, pivots[0]), (LU[:, None], pivots)]:
        A = residuals.multiply_out(*factors)
        with naming(*(part.shape for part in factors)):
            residuals.assert_solves(A, B, backend.run(gl.lu_solve, *factors, B))
            residuals.assert_slogdet(A, *backend.run(gl.lu_slogdet, *factors))
            P, L, U = backend.run(gl.lu_unpack, *factors)
            residuals.assert_product(A, P @ L @ U, float)


def test_row_indices_are_scipys(backend):
    A = general((7, 3, 3), float)
    assert_array_equal(backend.run(gl.lu, A, p_indices=True).P, scipy.linalg.lu(A, p_indices=True)[0])


@each_dtype
def test_factors_pass_to_and_from_pytorch(dtype):
    torch = pytest.importorskip("torch")
    for n, left, adjoint in itertools.product((4, 40), (True, False), (True, False)):
        A, B, options = general((3, n, n), dtype), gaussian((3, n, n), dtype, 1), {"left": left, "adjoint": adjoint}
        theirs = [part.numpy() for part in torch.linalg.lu_factor(torch.from_numpy(A))]
        residuals.assert_solves(A, B, gl.lu_solve(*theirs, B, **options), **options)
        X = torch.linalg.lu_solve(*map(torch.from_numpy, (*gl.lu_factor(A), B)), **options)
        residuals.assert_solves(A, B, X.resolve_conj().numpy(), **options)


@pytest.mark.parametrize("name", ["int1", "uint1", "int4", "bfloat16", "float8_e5m2", "complex32"])
@pytest.mark.parametrize("library", [gl, gl.meta], ids=["real", "meta"])
def test_another_librarys_dtype_is_refused_whatever_its_character(library, name):
    dtype = getattr(pytest.importorskip("ml_dtypes"), name, None) or pytest.skip(f"ml_dtypes has no {name}")
    odd, half, A = np.zeros((2, 2), dtype), np.ones((2, 2), np.float16), np.eye(2)
    gl.inner(half, half, out=half.copy())  # int1 has float16's character, and must not find this plan
    refused = [
        ("inner: a", lambda: library.inner(odd, odd)),
        ("inner: out", lambda: library.inner(half, half, out=odd)),
        ("tensordot: b", lambda: library.tensordot(half, odd)),
        ("solve: B", lambda: library.solve(A, odd)),
        ("det: A", lambda: gl.meta.det(gl.meta.Spec((2, 2), dtype, "cuda"))),
        ("lu_solve: pivots", lambda: library.lu_solve(A, odd[0], A)),
        ("lu_slogdet: pivots", lambda: library.lu_slogdet(A[:0, :0], odd[0, :0])),
        ("linspace: start", lambda: library.linspace(odd[0, 0], 1)),
        ("logspace: dtype", lambda: library.logspace(0, 1, dtype=dtype)),
    ]
    for match, call in refused:
        with pytest.raises(gl.DTypeError, match=f"^{match} "):
            call()


@on(strategy="auto")
def test_no_result_has_the_metadata_of_a_dtype(backend):
    """A plan is shared by dtypes that differ only there. These shapes are new, so the first call makes the plan."""
    for dtype in (np.dtype(float, metadata={"unit": "m"}), np.dtype(float)):
        A = backend.put(np.ones((1, 1, 1, 1, 1, 1, 1), dtype))
        ranges = [gl.linspace(0, 1, 131, dtype=dtype, device=backend.device), gl.linspace(A.reshape(()), 2, 131)]
        results = [gl.inv(A), gl.inner(A, A), gl.meta.det(A), *ranges]
        assert [result.dtype.metadata for result in results] == [None] * 5

"""Forces each CPU kernel on the calls that it can serve, so that no kernel's coverage hangs on the thresholds."""

import itertools

import numpy as np
from numpy.testing import assert_array_equal

import gpulinalg as gl
from tests.support import layouts
from tests.support.backends import each_dtype, on
from tests.support.cases import naming, parts
from tests.support.hermitian import damaged
from tests.support.kernels import FUSED, assert_all_right, by_each_kernel
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian
from tests.table.cholesky import factors, matrices

pytestmark = [on("cpu", "fused"), each_dtype]

LAYOUTS = (layouts.c_order, layouts.column_major, layouts.backwards, layouts.fortran, layouts.padded)
POS = {"assume_a": "pos"}


def every_call(shape, dtype, nrhs, upper):
    """Each function, its operands and its options."""
    A, L, B = matrices(shape, dtype), factors(shape, dtype, upper), gaussian((*shape[:-1], nrhs), dtype)
    return [
        (gl.cholesky_ex, (matrices(shape, dtype, upper),), {"upper": upper}),
        (gl.cholesky_solve, (L, B), {"upper": upper}),
        (gl.cholesky_inverse, (L,), {"upper": upper}),
        (gl.solve_ex, (A, B.mT if upper else B), {"left": not upper, **POS}),
        (gl.inv_ex, (A,), POS),
    ]


def test_every_kernel_is_right(backend, dtype):
    """The first batches fill several groups of lanes, and leave a tail."""
    cases = [(149, 2), (149, 3), (149, 4), (149, 7), (67, 11), (19, 23), (18, 32), (3, 57), (17, 64), (2, 97), (1, 200)]
    cases.insert(-2, (5, 96))  # the largest in the lanes
    turns, served = zip(itertools.cycle(LAYOUTS), itertools.cycle((1, 2, 1, 8, 3, 11, 1))), set()
    for (count, n), upper in itertools.product(cases, (False, True)):
        layout, nrhs = next(turns)
        for function, args, options in every_call((count, n, n), dtype, nrhs, upper):
            served |= assert_all_right(backend, function, *map(layout, args), fused_agree=False, **options)
    assert served >= FUSED


def test_dense_batches_have_the_bits_of_padded_ones(backend, dtype):
    """Dense batches take a route of their own. Failed members share its groups."""
    for n, upper, layout in itertools.product(range(1, 10), (False, True), LAYOUTS[:2]):
        for function, (matrix, *rest), options in every_call((149, n, n), dtype, 1, upper):
            matrix[9::31, n // 2, n // 2] = 0
            options = options | {"check_errors": False, "strategy": "fused"}
            with naming(function, n, layout, options):
                dense, padded = (function(lay(matrix), *rest, **options) for lay in (layout, layouts.padded))
                for ours, expected in zip(parts(dense), parts(padded), strict=True):
                    assert_array_equal(ours, expected)


def test_every_kernel_reports_failed_members_and_fills_them_with_nan(backend, dtype):
    for n in (3, 7, 18, 64, 90, 100):
        (_, A, expected), b = damaged(n, dtype), gaussian((n,), dtype)
        for function, args, options in [(gl.cholesky_ex, [A], {}), (gl.solve_ex, [A, b], POS), (gl.inv_ex, [A], POS)]:
            for kernel, (result, info) in by_each_kernel(function, *args, **options).items():
                with naming(function, n, kernel):
                    assert_array_equal(info, expected)
                    assert np.isnan(result[1::2]).all()
                    assert np.isfinite(result[::2]).all()


def test_bits_do_not_depend_on_the_thread_count(backend, dtype, use_threads):
    for count, n, nrhs in [(2003, 4, 1), (101, 17, 2), (5, 100, 1), (1, 421, 1), (1, 400, 50)]:
        for function, args, options in every_call((count, n, n), dtype, nrhs, upper=count == 101):
            use_threads(1)
            expected = function(*args, **options, strategy="fused")
            use_threads(3)
            with naming(function, count, n):
                assert same_bits(function(*args, **options, strategy="fused"), expected)


def test_threads_inside_one_matrix_agree_on_its_failure(backend, dtype, use_threads):
    use_threads(3)
    for at in (0, 95, 96, 300, 499):
        A = matrices((500, 500), dtype)
        A[at, at] = -1
        L, info = backend.run(gl.cholesky_ex, A)
        assert (info, np.isnan(L).all()) == (at + 1, True)

"""What a member's bits may not depend on."""

import numpy as np

import gpulinalg as gl
from tests.support.backends import each_dtype, on
from tests.support.calls import every_result
from tests.support.cases import naming
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian, general, scaled
from tests.support.residuals import assert_valid_pivots


def assert_same_members(results, expected, here=..., there=...):
    different = [name for name in expected if not same_bits(results[name][here], expected[name][there])]
    assert not different


def damage(A):
    """Turn every other member into one that takes a rare path."""
    info, bad = np.finfo(A.dtype), A[1::2]
    bad[0] = 0
    bad[1, :, -1] = 0
    bad[2] = np.nan
    bad[3, -1, 0] = np.nan
    bad[4] = np.inf
    bad[5, -1, 0] = -np.inf
    bad[6] = scaled(bad[6], info.minexp - 10)
    bad[7] = scaled(bad[7] / abs(bad[7]).max(), info.maxexp - 1)
    bad[8] = 1


@each_dtype
def test_healthy_members_keep_their_bits_among_singular_nan_and_infinite_ones(backend, dtype):
    for n in backend.sizes(dtype, (1, 2, 4, 7, 16, 33)):
        A, B = general((19, n, n), dtype), gaussian((19, n, 2), dtype)
        expected = every_result(backend, A, B)
        damage(A)
        B[1::4] = np.nan
        with naming(n):
            results = every_result(backend, A, B)
            assert_same_members(results, expected, slice(0, None, 2), slice(0, None, 2))
            assert_valid_pivots(results["lu_factor_ex[1]"], n)


@on("cpu", "fused")
@each_dtype
def test_a_member_has_the_same_bits_alone_and_in_any_batch(backend, dtype):
    for turn, n in enumerate((1, 2, 3, 4, 5, 6, 8, 9, 15, 16, 17, 32, 33, 48, 65)):
        count, nrhs = 37 if n < 48 else 17, (1, 2, 5, 17)[turn % 4]
        A, B = general((count, n, n), dtype), gaussian((count, n, nrhs), dtype)
        expected = every_result(backend, A, B)
        for members in (5, slice(-1, None), slice(2, 5), slice(None, None, -2)):
            with naming(f"{n=}, {nrhs=}", members):
                assert_same_members(every_result(backend, A[members], B[members]), expected, there=members)


@on("cpu", "fused")
@each_dtype
def test_a_member_at_the_end_of_the_range_has_the_same_bits_alone(backend, dtype):
    info = np.finfo(dtype)
    for n in (3, 9):
        exponents = np.resize([0, info.minexp - 5, info.minexp + 1, info.maxexp - 6], (17, 1, 1))
        A, B = scaled(general((17, n, n), dtype), exponents), scaled(gaussian((17, n, 1), dtype), exponents)
        expected = {name: np.nan_to_num(part) for name, part in every_result(backend, A, B).items()}
        for member in range(1, 4):
            with naming(f"{n=}", f"2**{exponents[member].item()}"):
                alone = {
                    name: np.nan_to_num(part) for name, part in every_result(backend, A[member], B[member]).items()
                }
                assert_same_members(alone, expected, there=member)


@on("cpu", "fused")
@each_dtype
def test_bits_do_not_depend_on_the_thread_count(backend, dtype, use_threads):
    for count, n, nrhs in [(2003, 4, 1), (101, 17, 2), (1, 261, 50)]:
        A, B = general((count, n, n), dtype), gaussian((count, n, nrhs), dtype)
        use_threads(1)
        expected = every_result(backend, A, B)
        use_threads(3)
        with naming(A.shape):
            assert_same_members(every_result(backend, A, B), expected)


@on("cpu", "fused")
@each_dtype
def test_a_shared_matrix_gives_the_bits_of_its_copies(backend, dtype, use_threads):
    use_threads(3)
    for count, n in [(1, 4), (2, 4), (3001, 4), (37, 17), (17, 49)]:
        A, B = general((n, n), dtype), gaussian((count, n, 1), dtype)
        with naming(count, n):
            assert same_bits(backend.run(gl.solve, A, B), backend.run(gl.solve, np.tile(A, (count, 1, 1)), B))


@on("cpu", "fused")
@each_dtype
def test_the_nan_from_an_infinite_pivot_has_the_same_sign_in_any_batch(backend, dtype):
    A = np.arange(1, 10).reshape(3, 3).astype(dtype)
    A[0, 0] = np.inf
    alone, among_many = (gl.lu_factor_ex(members, strategy="fused").LU for members in (A, np.tile(A, (64, 1, 1))))
    assert alone.tobytes() == among_many[0].tobytes()

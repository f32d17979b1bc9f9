"""What each kernel must do at its edges, and what a call may use."""

import itertools
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import gpulinalg as gl
from gpulinalg.meta import Spec
from tests.ops.banded.calls import WIDE, everywhere, solve
from tests.support import residuals
from tests.support.backends import Backend, each_dtype, on
from tests.support.bands import banded, diagonals, whole
from tests.support.cases import naming
from tests.support.kernels import by_each_kernel
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian

GPU = Backend("cuda", "fused")


@on("cpu", "fused")
@each_dtype
def test_a_member_has_the_same_bits_in_every_kernel_batch_and_thread(backend, dtype, use_threads):
    for l_and_u, (batch, nrhs) in itertools.product([(1, 1), (2, 2), (3, 5)], [(301, 1), (9, 3), (1, 700)]):
        ab, B = banded(l_and_u, (batch,), 70, dtype), gaussian((batch, 70, nrhs), dtype)
        use_threads(1)
        expected = solve(backend, l_and_u, ab, B)
        residuals.assert_solves(whole(l_and_u, ab), B, expected)
        use_threads(3)
        with naming(l_and_u, batch):
            results = by_each_kernel(gl.solve_banded, l_and_u, ab, B)
            assert same_bits((results["systems"], results["columns"]), (expected, expected))
            assert same_bits(solve(backend, l_and_u, ab[-1], B[-1, :, -1]), expected[-1, :, -1])
            residuals.assert_solves(whole(l_and_u, ab), B, results["batched"])


@everywhere
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("axis", range(3))
def test_lines_along_any_axis_of_a_grid_are_solved_in_place(backend, axis, shared):
    def lines(grid):
        return grid.transpose(*(other for other in range(3) if other != axis), axis)

    shape = (19, 5, 70)
    grids, b = [gaussian(shape, float, seed) for seed in range(3)], gaussian(shape, float, 3)
    on_host, placed = (
        [lines(put(grid))[(0, 0) if shared else ...] for grid in grids] for put in (np.copy, backend.put)
    )
    (dl, d, du), B = placed, lines(backend.put(b))
    gl.solve_tridiagonal(dl[..., :-1], d, du[..., 1:], B, vector=True, out=B, **backend.options)
    residuals.assert_solves(whole((1, 1), np.stack(on_host[::-1], -2)), lines(b), backend.get(B), vector=True)


@everywhere
def test_one_long_system(backend):
    for l_and_u in [(1, 1), WIDE]:
        n = 3001 if backend.on_gpu else 100_001
        ab, b = np.nan_to_num(banded(l_and_u, (), n, float)), gaussian((n,), float)
        ab[l_and_u[1]] += 10 * np.sign(ab[l_and_u[1]])
        assert_allclose(solve(backend, l_and_u, ab, b), scipy.linalg.solve_banded(l_and_u, ab, b), atol=1e-11)


@on("cpu")
def test_working_memory_does_not_grow_with_the_batch(backend, use_threads):
    use_threads(2)
    (dl, d, du), B = np.ones((3, 30, 200_000), np.float32), np.ones((30, 200_000), np.float32).T
    for members in (slice(None), 0):
        lines = dl.T[members, 1:], d.T[members], du.T[members, 1:]
        gl.solve_tridiagonal(*lines, B[:1], vector=True, **backend.options)  # loads the code
        tracemalloc.start()
        gl.solve_tridiagonal(*lines, B, vector=True, check_errors=False, out=B, **backend.options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < B.nbytes / 10


@on("cpu", "looped")
def test_lapacks_blocked_route_runs_on_a_small_stack(backend):
    ab, results = banded((70, 70), (), 200, complex), []
    before = threading.stack_size(1 << 17)
    thread = threading.Thread(target=lambda: results.append(solve(backend, (70, 70), ab, np.ones(200))))
    thread.start()
    threading.stack_size(before)
    thread.join()
    residuals.assert_solves(whole((70, 70), ab), np.ones(200), results[0])


def test_auto_takes_the_lanes_for_many_systems_or_columns_and_lapack_for_one_long_or_wide_system():
    def kernel(l_and_u, batch, n, columns):
        return gl.explain(gl.solve_banded, l_and_u, Spec((*batch, sum(l_and_u) + 1, n), "f8"), Spec((n, columns), "f8"))

    assert kernel((1, 1), (1000,), 200, 1).kernel == "SIMD lanes"
    assert kernel((1, 1), (), 200, 1000).kernel == "right-hand sides in SIMD lanes"
    assert kernel((1, 1), (), 10**7, 1).kernel == kernel((300, 300), (), 10**4, 1).kernel == "LAPACK"


@pytest.mark.parametrize("strategy", ["looped", "batched"])
def test_a_gpus_libraries_have_no_routine(strategy):
    ab, b = Spec((3, 5), "f8", "cuda"), Spec((5,), "f8", "cuda")
    with pytest.raises(gl.StrategyError, match=rf'^solve_banded: "{strategy}" has no routine .*cuda:0. Use "auto"\.$'):
        gl.explain(gl.solve_banded, (1, 1), ab, b, strategy=strategy)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [0, 1, 2, 15, 16, 17, 32, pytest.param(33, marks=pytest.mark.sanitized), 48])
def test_the_edges_of_a_gpus_tiles(n):
    for l_and_u in [(1, 1), (1, 2), WIDE, (20, 11)] if n > 2 else [(1, 1)]:
        ab, B = banded(l_and_u, (3,), n, float), gaussian((3, n, 2), float)
        residuals.assert_solves(whole(l_and_u, ab), B, solve(GPU, l_and_u, ab, B))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("l_and_u", "dtype"),
    [pytest.param((1, 1), "f8", marks=pytest.mark.sanitized), ((1, 1), "c8"), ((3, 2), "f4")],
    ids=str,
)
def test_a_gpu_factors_a_matrix_once_for_many_right_hand_sides(l_and_u, dtype):
    for n in (33, 63, 64):
        ab, B = banded(l_and_u, (2, 1, 17), n, dtype), gaussian((3, 1, n, 11), dtype)
        placed = GPU.put(ab), GPU.put(B)
        assert gl.explain(gl.solve_banded, l_and_u, *placed).kernel == "a right-hand side per thread"
        expected = solve(GPU, l_and_u, ab, B)
        residuals.assert_solves(whole(l_and_u, ab), B, expected)
        ab[1, 0, 2, :, -1], expected[1, :, 2] = 0, np.nan
        with pytest.raises(gl.SingularMatrixError, match=rf"A\[1, 0, 2\] .* pivot {n} .*1 of 34"):
            solve(GPU, l_and_u, ab, B, out=(out := GPU.put(np.zeros_like(expected))))
        assert_array_equal(out.get(), expected)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("l_and_u", "dtype", "n"),
    [pytest.param((1, 1), "f8", 159, marks=pytest.mark.sanitized), ((1, 1), "c8", 160), ((2, 2), "f4", 128)],
    ids=str,
)
def test_a_warp_that_shares_a_line_gives_the_bits_of_one_thread(l_and_u, dtype, n):
    """Whether the system forgets a wrong start or not, and with failures in any lane."""
    (_, upper), ab, B = l_and_u, banded(l_and_u, (8,), n, dtype), gaussian((8, n, 2), dtype)
    ab[1, upper] += 8
    ab[2], ab[2, upper] = -1, sum(l_and_u)
    ab[3, upper, 70], ab[4, upper, 0] = np.nan, np.inf
    ab[5][:, [0]] = ab[6][:, [41, 90]] = ab[7][:, [n - 1]] = 0
    placed = GPU.put(ab), GPU.put(B)
    assert gl.explain(gl.solve_banded, l_and_u, *placed).kernel == "a stretch of rows per thread"
    results = by_each_kernel(gl.solve_banded, l_and_u, *placed, check_errors=False)
    assert_array_equal(results["line"].get(), results["thread"].get())
    residuals.assert_solves(whole(l_and_u, ab[:3]), B[:3], results["line"][:3].get())
    with pytest.raises(gl.SingularMatrixError) as error:
        gl.solve_banded(l_and_u, *placed, out=placed[1])
    assert error.value.info[5:].tolist() == [1, 42, n]
    assert_array_equal(placed[1].get(), results["line"].get())


@pytest.mark.gpu
@pytest.mark.parametrize(("l_and_u", "dtype"), [((1, 1), "f8"), ((1, 1), "c8"), ((2, 2), "f4")], ids=str)
def test_every_gpu_kernel_tells_an_overflowed_pivot_from_an_infinite_element(l_and_u, dtype):
    n, main, large = 130, l_and_u[1], 0.75 * np.finfo(dtype).max
    ab, B = banded(l_and_u, (7,), n, dtype) * 0, np.ones((n, 32), dtype)
    ab[:, main] = large
    for member, row in enumerate([0, 63, n - 2]):
        ab[member, main + 1, row], ab[member, main - 1, row + 1] = -large, large
    ab[3, main, 0] = ab[4, main, n - 1] = np.inf
    ab[5, main + 1, n - 2], ab[5, main - 1, n - 1] = np.inf, 1
    expected = solve(Backend("cpu", "fused"), l_and_u, ab, B)
    for columns, special in [(2, "line"), (32, "column")]:
        results = by_each_kernel(gl.solve_banded, l_and_u, GPU.put(ab), GPU.put(B[:, :columns]))
        assert set(results) == {special, "thread", "team"}
        for name, X in results.items():
            with naming(name):
                assert np.isnan(X[:3].get()).all()
                assert_allclose(X[3:].get(), expected[3:, :, :columns], rtol=1e-5, equal_nan=False)


@pytest.mark.gpu
def test_a_gpu_call_is_one_launch_and_waits_only_to_check():
    cudasim = pytest.importorskip("cudasim")
    operands = [GPU.put(array) for array in (*diagonals(banded((1, 1), (40,), 70, float)), np.ones(70))]
    for check_errors in (False, True):
        with cudasim.trace() as trace:
            gl.solve_tridiagonal(*operands, check_errors=check_errors)
        assert (len(trace.launches), len(trace.waits), trace.calls) == (1, check_errors, [])


@pytest.mark.gpu
@pytest.mark.parametrize("l_and_u", [(1, 1), WIDE, (31, 31)], ids=str)
def test_a_short_system_can_be_captured_and_a_long_one_is_refused(l_and_u):
    import cupy

    ab, B = banded(l_and_u, (5,), 32, float), gaussian((5, 32, 2), float)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        short, long = (GPU.put(ab), GPU.put(B)), (cupy.ones((ab.shape[1], 9000)), cupy.ones(9000))
        out = cupy.empty_like(short[1])
        gl.solve_banded(l_and_u, *short, check_errors=False, out=out)
        out[...] = 0
        stream.begin_capture()
        gl.solve_banded(l_and_u, *short, check_errors=False, out=out)
        with pytest.raises(gl.StrategyError, match="allocate working memory"):
            gl.solve_banded(l_and_u, *long, check_errors=False, out=long[1])
        stream.end_capture().launch(stream)
        residuals.assert_solves(whole(l_and_u, ab), B, out.get())

"""gpulinalg.dask, and xarray."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpulinalg as gl
from tests.interop.systems import LINALG, assert_same, call, matrices, normal, parts
from tests.support.hermitian import only_what_is_read, positive_definite

da = pytest.importorskip("dask.array")

import dask  # noqa: E402

import gpulinalg.dask as gld  # noqa: E402


def check(name, operands, options, chunks=2, xp=np):
    check_lazy(name, [da.from_array(xp.asarray(x), chunks, asarray=False) for x in operands], operands, options, xp)


def check_lazy(name, chunked, operands, options, xp=np):
    lazy = getattr(gld, name)(*chunked, **options)
    expected = getattr(gl, name)(*operands, **options)
    assert getattr(lazy, "_fields", None) == getattr(expected, "_fields", None)
    for part, result, wanted in zip(parts(lazy), dask.compute(*parts(lazy)), parts(expected), strict=True):
        assert (part.shape, part.dtype, type(part._meta)) == (wanted.shape, wanted.dtype, xp.ndarray)
        assert_same(result if xp is np else result.get(), wanted)


@pytest.mark.parametrize("batch", [(), (0,), (5,), (3, 4)])
@pytest.mark.parametrize("name", LINALG)
def test_results_match_the_plain_functions(name, batch):
    check(name, *call(name, batch, dtype=np.complex64))


@pytest.mark.parametrize("p_indices", [False, True])
@pytest.mark.parametrize("shape", [(5, 4, 2), (3, 1, 2, 5)])
def test_oblong_factors_and_row_indices(shape, p_indices):
    A = normal(shape)
    check("lu", [A], {"p_indices": p_indices})
    check("lu_unpack", gl.lu_factor(A), {"p_indices": p_indices})


@pytest.mark.gpu
@pytest.mark.parametrize("name", LINALG)
def test_cupy_chunks(name):
    check(name, *call(name), xp=pytest.importorskip("cupy"))


@pytest.mark.parametrize("name", ["solve_ex", "lu_solve"])
@pytest.mark.parametrize(
    ("batch", "rhs", "options"),
    [
        ((), (5, 3, 2), {}),
        ((5,), (3,), {}),
        ((5, 1), (4, 1, 6, 3), {"vector": True}),
        ((1,), (5, 4, 3), {"left": False}),
        ((), (0, 3, 2), {}),
    ],
)
def test_broadcasting(name, batch, rhs, options):
    check(name, call(name, batch, rhs=rhs)[0], options)


@pytest.mark.parametrize(("a", "b"), [((5, 1, 3, 4), (4, 2, 3)), ((3,), (5, 2, 3)), ((5, 3, 4), (3,)), ((3,), (3,))])
def test_matmul_of_adjoints_and_vectors(a, b):
    check("matmul", [normal(a, complex), normal(b, complex)], {"adjoint_a": True, "adjoint_b": True})


def test_operands_may_be_plain_or_chunked_differently():
    A, B = matrices((6,), 3), normal((6, 3, 2))
    assert_same(gld.solve(da.from_array(A, (2, 3, 3)), da.from_array(B, (3, 1, 1))).compute(), gl.solve(A, B))
    assert_same(gld.solve(A[0].tolist(), da.from_array(B, 2)).compute(), gl.solve(A[0], B))
    assert gld.inv(da.from_array(A, (2, 1, 2))).chunks == ((2, 2, 2), (3,), (3,))


def test_calls_that_differ_do_not_share_tasks():
    A, B = matrices((4,), 3), normal((3, 3))
    lazy = [gld.solve(da.from_array(A, 2), B, left=left) for left in (True, False)]
    assert_same(dask.compute(*lazy), (gl.solve(A, B), gl.solve(A, B, left=False)))


def test_nothing_is_computed_by_a_call():
    def fail(chunk):
        raise AssertionError("computed")

    A = da.ones((4, 3, 3), chunks=2).map_blocks(fail, meta=np.empty((0, 0, 0)))
    assert gld.slogdet(A).sign.shape == (4,)
    with pytest.raises(gl.ShapeError, match="pass vector=True"):
        gld.solve(A, np.ones((4, 3)))
    with pytest.raises(gl.ShapeError, match="compute_chunk_sizes"):
        gld.det(A[A[:, 0, 0] > 0])
    with pytest.raises(gl.DTypeError, match="masked"):
        gld.det(da.ma.masked_invalid(A))
    for operand in (A, [A[0], A[1]]):
        with pytest.raises(TypeError, match=r"det: A is a Dask array.*gpulinalg\.dask"):
            gl.det(operand)


def test_a_singular_member_has_its_index_in_the_whole_array():
    A = matrices((5, 1, 7), 3)
    A[3, 0, 6] = 0
    A, B = da.from_array(A, 2), da.ones((4, 1, 3, 1, 3, 1), chunks=2)
    with pytest.raises(gl.SingularMatrixError) as caught:
        gld.solve(A, B).compute()
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.index == (3, 0, 6)
    assert str(error).startswith("solve: A[3, 0, 6] is singular")
    assert np.argwhere(gld.solve_ex(A, B).info.compute()).tolist() == [[3, 0, 6]]


def test_a_member_that_is_not_positive_definite_has_its_index_in_the_whole_array():
    A, b = positive_definite((5, 7, 3, 3), float), np.ones(3)
    check("solve", [only_what_is_read(A), b], {"assume_a": "pos"})
    A[3, 6, 1, 1] = 0
    for lazy in (gld.cholesky(da.from_array(A, 2)), gld.solve(da.from_array(A, 2), b, assume_a="pos")):
        with pytest.raises(gl.NotPositiveDefiniteError, match=r"A\[3, 6\] is not positive") as caught:
            lazy.compute()
        assert caught.value.index == (3, 6)


def test_bad_pivots_name_their_chunk():
    LU, pivots = gl.lu_factor(matrices((6,), 3))
    pivots[5, 0] = 9
    with pytest.raises(ValueError, match=r"(?s)pivots\[1, 0\] is 9.*first member is \[4\]"):
        gld.lu_solve(da.from_array(LU, 2), pivots, np.ones(3)).compute()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads in /proc")
def test_a_chunk_starts_no_threads_but_other_callers_keep_theirs():
    script = """
import os, numpy as np, dask.array as da, gpulinalg as gl, gpulinalg.dask as gld
gl.set_num_threads(4)
A = np.tile(np.eye(8), (20_000, 1, 1))
lazy = gld.det(da.from_array(A, (10_000, 8, 8)))
for step in (int, lambda: lazy.compute(scheduler="synchronous"), lambda: gl.det(A)):
    step()
    print(len(os.listdir("/proc/self/task")))
"""
    before, chunked, plain = map(int, subprocess.check_output([sys.executable, "-c", script], timeout=60).split())
    assert (chunked - before, plain - before) == (0, 3)


def test_a_cluster_solves_a_batch_larger_than_its_memory():
    distributed = pytest.importorskip("distributed")
    workers, limit, n, chunk = 2, 400 * 2**20, 16, 8192
    A = da.random.default_rng(0).random((200 * chunk, n, n), chunks=(chunk, n, n)) + n * np.eye(n)
    assert A.nbytes >= 4 * workers * limit
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(
            n_workers=workers, threads_per_worker=1, processes=True, memory_limit=limit, **local
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        error = abs(gld.solve(A, A.sum(-1), vector=True) - 1).max()
        assert client.compute(error).result(timeout=120) < 1e-13
        singular = A[: 3 * chunk] * (da.arange(3 * chunk, chunks=chunk) != 20_000)[:, None, None]
        with pytest.raises(gl.SingularMatrixError, match=r"inv: A\[20000\]") as caught:
            client.compute(gld.inv(singular).sum()).result(timeout=60)
        assert caught.value.index == (20_000,)


@pytest.mark.parametrize("chunked", [False, True])
def test_xarray_apply_ufunc(chunked):
    xr = pytest.importorskip("xarray")
    A = xr.DataArray(matrices((5,), 3), dims=["site", "i", "j"])
    b = xr.DataArray(normal((3, 4)), dims=["i", "time"])
    expected = np.linalg.solve(A.values, b.values).mT
    if chunked:
        A = A.chunk(site=2)
        with pytest.raises(TypeError, match=r"gpulinalg\.dask"):
            gl.det(A)
    dims = {"input_core_dims": [["i", "j"], ["i"]], "output_core_dims": [["j"]]}
    x = xr.apply_ufunc(gl.solve, A, b, kwargs={"vector": True}, dask="parallelized", output_dtypes=[float], **dims)
    assert x.dims == ("site", "time", "j")
    assert_same(x.values, expected)


@pytest.mark.parametrize("survivors", [[], [2], [0, 7]], ids=str)
@pytest.mark.parametrize("name", LINALG)
def test_a_filtered_batch_computes_the_shape_that_it_declares(name, survivors):
    operands, options = call(name, (8, 3))
    keep = np.isin(np.arange(8), survivors)
    filtered = [da.from_array(x, 2)[da.from_array(keep, 2)].compute_chunk_sizes() for x in operands]
    check_lazy(name, filtered, [x[keep] for x in operands], options)


@pytest.mark.parametrize("name", ["solve_ex", "lu_solve"])
@pytest.mark.parametrize(
    ("batch", "rhs"),
    [
        ((1, 3), (4, 3)),
        ((4, 1), (1, 3)),
        ((1,), (4, 1)),
        ((1, 1), (1,)),
        ((0, 3), (1, 3)),
        ((1, 3), (0, 1)),
        ((4,), (4,)),
    ],
    ids=str,
)
def test_empty_chunks_may_lie_along_any_axis(name, batch, rhs):
    operands, options = call(name, batch, rhs=(*rhs, 3, 1))
    rng = np.random.default_rng(0)
    for _ in range(3):
        chunks = [
            tuple(tuple(np.diff([0, *sorted(rng.integers(size + 1, size=2)), size]).tolist()) for size in x.shape)
            for x in operands
        ]
        check_lazy(name, list(map(da.from_array, operands, chunks)), operands, options)

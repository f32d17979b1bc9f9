"""Which launches, library calls, copies and waits a call makes. Only the simulator can tell."""

import numpy as np
import pytest

import gpulinalg as gl
from tests.gpu.calls import AUTO, BATCHED, FUSED, LOOPED, contractions, each_strategy, main_calls, other_calls
from tests.support.backends import Backend
from tests.support.cases import naming
from tests.support.hermitian import positive_definite
from tests.support.matrices import gaussian, general

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")
cudasim = pytest.importorskip("cudasim")

_CHECKING = (gl.lu_solve, gl.solve_triangular, gl.lu_unpack, gl.lu_slogdet, gl.cholesky_solve, gl.cholesky_inverse)
_RAISING = (gl.lu_factor, gl.cholesky, gl.solve, gl.inv, *_CHECKING)


def traced(backend, function, *args, **options):
    placed = list(map(backend.put, args))
    with cudasim.trace() as trace:
        function(*placed, **options, **backend.options)
    return trace


def library_calls(backend, function, *args, **options):
    return [call.name for call in traced(backend, function, *args, **options).calls]


def system(batch, n, nrhs=1):
    return general((batch, n, n), "float64"), gaussian((batch, n, nrhs), "float64")


@pytest.mark.parametrize("n", [3, 12, 33])
def test_a_fused_call_is_one_launch_and_nothing_else(n):
    for function, sample in main_calls(n, "float64", 3) + other_calls(n, "float64", 3):
        with naming(function, sample):
            trace = traced(FUSED, function, *sample.args, **sample.options)
            assert (len(trace.launches), trace.calls) == (1, [])
            assert function in _RAISING or len(trace.events) == 1


@each_strategy
def test_a_call_that_raises_waits_once_for_one_word_and_no_other_waits(backend):
    for function, sample in main_calls(3, "float64", 5) + other_calls(3, "float64", 5):
        if backend.serves(function, *sample.args, **sample.options):
            with naming(function, sample):
                trace = traced(backend, function, *sample.args, **sample.options)
                assert len(trace.waits) == (function in _RAISING)
                assert [copy.bytes for copy in trace.copies] == [4] * (function in _RAISING)
                if function in _CHECKING:
                    assert not traced(backend, function, *sample.args, **sample.options, check_errors=False).waits


def test_looped_makes_one_call_for_each_matrix():
    A, B = system(5, 3)
    assert library_calls(LOOPED, gl.solve_ex, A, B) == ["cusolverDnDgetrf"] * 5 + ["cusolverDnDgetrs"] * 5
    assert library_calls(LOOPED, gl.solve_triangular, A, B, upper=True) == ["cublasDtrsm"] * 5
    calls = library_calls(LOOPED, gl.solve_ex, positive_definite(A.shape, A.dtype), B, assume_a="pos")
    assert calls == ["cusolverDnDpotrf"] * 5 + ["cusolverDnDpotrs"] * 5


@pytest.mark.parametrize("batch", [2, 300])
def test_batched_makes_as_many_calls_for_any_batch(batch):
    assert library_calls(BATCHED, gl.solve_ex, *system(batch, 3)) == ["cublasDgetrfBatched", "cublasDgetrsBatched"]
    assert library_calls(BATCHED, gl.solve_ex, *system(batch, 9, 12))[1:] == ["cublasDtrsmBatched"] * 2
    assert library_calls(BATCHED, gl.solve_triangular, *system(batch, 3), upper=True) == ["cublasDtrsmBatched"]
    A, B = positive_definite((batch, 3, 3), "float64"), gaussian((batch, 3, 2), "float64")
    first = ["cusolverDnDpotrfBatched", "cublasDtrsmBatched"]
    assert library_calls(BATCHED, gl.solve_ex, A, B, assume_a="pos") == [*first, "cublasDtrsmBatched"]
    assert library_calls(BATCHED, gl.inv_ex, A, assume_a="pos") == [*first, "cublasDgemmBatched"]


@pytest.mark.parametrize("backend", [LOOPED, BATCHED], ids=str)
def test_one_matrix_for_many_right_hand_sides_is_factored_once(backend):
    A, B = system(6, 3)
    factor, solve = traced(backend, gl.solve_ex, A[0], B).calls
    assert (factor.sizes.get("batch", 1), solve.sizes["nrhs"]) == (1, 6)
    factor, *solves = traced(backend, gl.solve_ex, np.eye(3), B, assume_a="pos").calls
    assert (factor.sizes.get("batch", 1), len(solves)) == (1, 1 if backend is LOOPED else 2)


@pytest.mark.parametrize("backend", [LOOPED, BATCHED], ids=str)
def test_a_solve_by_a_library_takes_few_launches_and_allocations(backend):
    A, B = map(cupy.asarray, system(5, 3))
    out, sizes = gl.solve_ex(A, B, **backend.options), []
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(lambda size: sizes.append(size) or pool.malloc(size)), cudasim.trace() as trace:
        gl.solve_ex(A, B, out=out, **backend.options)
    assert len(trace.launches) == len(trace.events) - len(trace.calls) == 8
    assert len(sizes) <= 4  # with the libraries' own workspace and infos


def test_one_matrix_for_many_right_hand_sides_spreads_over_the_card():
    A, B = system(3000, 12)
    (launch,) = traced(FUSED, gl.solve_ex, A[0], B).launches
    assert launch.grid[0] * launch.block[0] >= len(B)


@pytest.mark.parametrize(
    ("shape", "strategy", "routine"),
    [
        ((32, 32), "fused", None),
        ((33, 33), "fused", None),
        ((1100, 3), "looped", "cusolverDnDgetrf"),
        ((260, 260), "fused", "cublasDgemmStridedBatched"),
        ((9, 33, 20), "fused", None),
        ((2, 300, 40), "fused", "cublasDgemmStridedBatched"),
    ],
    ids=str,
)
def test_auto_runs_what_it_explains(shape, strategy, routine):
    A = general(shape, np.float64)
    assert gl.explain(gl.lu_factor_ex, cupy.asarray(A)).strategy == strategy
    assert set(library_calls(AUTO, gl.lu_factor_ex, A)) == {routine} - {None}


@each_strategy
def test_all_work_goes_to_the_current_stream(backend):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for function, sample in main_calls(9, "float64", 3):
            events = traced(backend, function, *sample.args, **sample.options).events
            assert {event.stream for event in events} == {stream.ptr}, function.__name__


def test_contractions_and_conversions_go_to_the_current_stream_and_do_not_wait():
    calls = [(gl.inner, pair) for pair, _ in contractions()]
    calls += [(gl.solve_ex, (np.eye(3, dtype=dtype), np.ones(3))) for dtype in ("float32", "int64")]
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for function, args in calls:
            trace = traced(Backend("cuda"), function, *args)
            assert ({event.stream for event in trace.events}, trace.waits) == ({stream.ptr}, [])

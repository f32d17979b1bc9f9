"""CUDA graphs, streams, threads and a second device."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulinalg as gl
from gpulinalg._gpu.probe import gpu_count
from tests.gpu.calls import AUTO, BATCHED, FUSED, LOOPED, checked_result, contractions, main_calls
from tests.support.cases import as_out, naming, parts
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian, general
from tests.support.processes import run_alone

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


@pytest.fixture
def stream():
    with cupy.cuda.Stream(non_blocking=True) as current:
        yield current


def _never_allocate(size):
    raise AssertionError(f"{size} bytes were allocated")


@pytest.mark.parametrize("n", [3, 32])
def test_a_graph_replays_on_new_values_and_allocates_nothing(n, stream):
    old, new = ([general((5, n, n), "float64", seed), gaussian((5, n, 2), "float64", seed)] for seed in (1, 2))
    pivots = np.full((5, n), n, np.int32)
    unchecked, positive = {"check_errors": False}, {"assume_a": "pos"}
    calls = [
        (gl.lu_factor_ex, lambda A, B: ((A,), {})),
        (gl.solve_ex, lambda A, B: ((A, B), {})),
        (gl.lu_solve, lambda A, B: ((A, pivots, B), unchecked)),
        (gl.solve_triangular, lambda A, B: ((A, B), {"upper": True, **unchecked})),
        (gl.inv_ex, lambda A, B: ((A,), {})),
        (gl.det, lambda A, B: ((A,), {})),
        (gl.cholesky_ex, lambda A, B: ((A @ A.mT,), {})),
        (gl.solve_ex, lambda A, B: ((A @ A.mT, B), positive)),
        (gl.inv_ex, lambda A, B: ((A @ A.mT,), positive)),
        (gl.cholesky_solve, lambda A, B: ((A, B), unchecked)),
        (gl.cholesky_inverse, lambda A, B: ((A,), unchecked)),
    ]
    for function, arguments in calls:
        with naming(function):
            (args, options), (new_args, _) = arguments(*old), arguments(*new)
            placed = list(map(cupy.asarray, args))
            out = as_out(parts(function(*placed, **options)))
            stream.begin_capture()
            with cupy.cuda.using_allocator(_never_allocate):
                function(*placed, **options, out=out)
            graph = stream.end_capture()
            for array, values in zip(placed, new_args, strict=True):
                array.set(values)
            graph.launch(stream)
            assert same_bits(parts(AUTO.get(out)), parts(AUTO.run(function, *new_args, **options)))


def test_what_a_graph_cannot_hold_is_refused_and_the_capture_goes_on(stream):
    A, whole = cupy.asarray(2 * np.eye(3)), cupy.asarray(np.eye(3, dtype=int))
    inverse, info = out = gl.inv_ex(A)
    refused = [
        ("wait", lambda: gl.inv(A, out=inverse)),
        ("wait", lambda: gl.inv_ex(A, check_errors=True, out=out)),
        ("cuBLAS", lambda: gl.inv_ex(A, strategy="batched", out=out)),
        ("cuSOLVER", lambda: gl.inv_ex(A, strategy="looped", out=out)),
        ("temporary", lambda: gl.inv_ex(whole, out=out)),
        ("temporary", lambda: gl.inv_ex(inverse.T, out=out)),
    ]
    stream.begin_capture()
    for reason, call in refused:
        with pytest.raises(gl.StrategyError, match=reason):
            call()
    gl.inv_ex(A, out=out)
    graph = stream.end_capture()
    A.set(4 * np.eye(3))
    graph.launch(stream)
    assert_array_equal(inverse.get(), np.eye(3) / 4)
    assert info.get() == 0


def first_calls_from_threads_with_their_own_streams():
    together = threading.Barrier(9)

    def call(index):
        scale, backend = 2.0**index, (LOOPED, BATCHED, FUSED)[index % 3]
        with cupy.cuda.Stream(non_blocking=True):
            A = cupy.asarray(np.tile(scale * np.eye(3), (4, 1, 1)))
            together.wait()
            for _ in range(5):
                assert_array_equal(gl.inv(A, **backend.options).get(), A.get() / scale**2)

    with ThreadPoolExecutor(9) as pool:
        list(pool.map(call, range(9)))


def test_first_calls_come_from_threads_with_their_own_streams():
    run_alone(first_calls_from_threads_with_their_own_streams)


def operands_on_the_other_device():
    for backend in (LOOPED, BATCHED, FUSED):
        for function, sample in main_calls(3, "float64", 5):
            expected = checked_result(backend, function, sample)
            with cupy.cuda.Device(1):
                placed = sample.placed(backend)
            result = function(*placed, **sample.options, **backend.options)
            assert cupy.cuda.runtime.getDevice() == 0
            assert {part.device.id for part in parts(result)} == {1}
            with cupy.cuda.Device(1):
                assert same_bits(backend.get(result), expected)
    for pair, expected in contractions():
        with cupy.cuda.Device(1):
            placed = list(map(cupy.asarray, pair))
        assert_array_equal(gl.inner(*placed).get(), expected)
    with cupy.cuda.Device(1):
        narrow, wide = cupy.asarray(2 * np.eye(3, dtype="float32")), cupy.asarray(np.ones(3))
    assert_array_equal(gl.solve(narrow, wide).get(), 0.5)
    with pytest.raises(gl.DeviceError, match=r"cuda:1.*cuda:0"):
        gl.solve(narrow, cupy.asarray(np.ones(3)))


def test_the_operands_device_runs_the_call_and_the_current_one_stays():
    if gpu_count() < 2 and not os.environ.get("CUDASIM"):
        pytest.skip("needs two GPUs")
    run_alone(operands_on_the_other_device, CUDASIM_DEVICES="2")


def test_a_captured_call_that_would_allocate_is_refused(stream):
    calls = [(function, sample.placed(AUTO), sample.options) for function, sample in main_calls(3, "float64", 5)]
    calls += [(gl.inner, list(map(cupy.asarray, pair)), {}) for pair, _ in contractions()]
    calls += [(function, [0, 1], {"device": "cuda"}) for function in (gl.linspace, gl.logspace)]
    for function, args, options in calls:
        with naming(function):
            function(*args, **options)
            stream.begin_capture()
            refused = pytest.raises(gl.StrategyError, match=f"^{function.__name__}: this call would .*Pass out=")
            with cupy.cuda.using_allocator(_never_allocate), refused:
                function(*args, **options)
            stream.end_capture()


def test_a_status_is_not_allocated_before_its_wait_is_refused(stream):
    A, stop = cupy.asarray(2 * np.eye(3)), cupy.asarray(2.0)
    for function, args, options in [(gl.inv, [A], {}), (gl.linspace, [0, stop], {"dtype": int})]:
        out = function(*args, **options)
        stream.begin_capture()
        with cupy.cuda.using_allocator(_never_allocate), pytest.raises(gl.StrategyError, match="would wait"):
            function(*args, **options, out=out)
        stream.end_capture()

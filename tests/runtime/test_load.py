"""The CPU back end in a hostile process: threads, forks, signals, exits and little memory."""

import itertools
import platform
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg._core import route
from gpulinalg._cpu import blas, blas_threads
from tests.support import first_use, scenarios
from tests.support.backends import FLOATS, each_dtype, on
from tests.support.blas import blas_libraries
from tests.support.calls import every_result
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian, general, unimodular
from tests.support.processes import linux_only, python, run_alone, unsanitized
from tests.support.residuals import assert_solves

SEVERAL_THREADS = {"OMP_NUM_THREADS": "4", "OPENBLAS_NUM_THREADS": "4"}


def test_64_threads_call_at_once_while_another_changes_the_thread_count(use_threads):
    shapes = [(500, 3), (40, 17), (3, 70), (1, 150)]
    matrices = [unimodular(count, n, float) for count, n in shapes]
    inverses = [np.round(np.linalg.inv(A)) for A in matrices]
    together, done = threading.Barrier(64), threading.Event()
    before = blas_libraries().info()

    def call(thread):
        together.wait()
        for turn in range(thread, thread + 6):
            inverse = gl.inv(matrices[turn % 4], strategy=scenarios.STRATEGIES[turn % 3])
            assert np.array_equal(inverse, inverses[turn % 4])

    def change():
        for count in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle((1, 2, 5, 3))):
            use_threads(count)
            time.sleep(0.002)

    with ThreadPoolExecutor(65) as pool:
        changing = pool.submit(change)
        try:
            list(pool.map(call, range(64)))
        finally:
            done.set()
        changing.result()
    assert blas_libraries().info() == before


def test_threads_that_share_a_plan_share_no_work_space():
    batches = [general((50, 20, 20), float, seed) for seed in range(8)]
    for strategy in scenarios.STRATEGIES:
        expected = [gl.inv(A, strategy=strategy) for A in batches]
        with ThreadPoolExecutor(8) as pool:
            inverses = [pool.submit(gl.inv, A, strategy=strategy) for A in batches * 10]
        assert same_bits(tuple(inverse.result() for inverse in inverses), tuple(expected * 10))


def test_threads_replace_the_plans_and_the_scratch_that_others_are_using():
    def call(thread):
        dtype = FLOATS[thread % 4]
        for turn in range(300):
            n = 2 + turn % 5
            A = np.tile((thread + 1) * np.eye(n, dtype=dtype), (1 + (thread + turn) % 13, 1, 1))
            assert (gl.matmul(A, A) == (thread + 1) * A).all()
            assert np.allclose(gl.solve(A, A, strategy=scenarios.STRATEGIES[turn % 3]), np.eye(n))
            if turn % 40 == thread:
                route.forget_plans()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(8)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_the_gil_stays_off():
    run_alone(first_use.gil_stays_off, PYTHON_GIL=None)


@pytest.mark.parametrize("strategy", scenarios.STRATEGIES)
@pytest.mark.parametrize("setting", [1, 3])
def test_blas_settings_are_left_as_they_were(strategy, setting, use_threads):
    use_threads(2)
    with blas_libraries().limit(limits=setting):
        before = blas_libraries().info()
        scenarios.assert_works(strategy)
        with pytest.raises(gl.SingularMatrixError):
            gl.inv(np.zeros((500, 20, 20)), strategy=strategy)
        assert blas_libraries().info() == before


@on("cpu", "looped")
@each_dtype
def test_threaded_blas_is_as_accurate(backend, dtype):
    A, B = general((2, 300, 300), dtype), gaussian((300, 17), dtype)
    with blas_libraries().limit(limits=2):
        X = backend.run(gl.solve, A, B)
    assert_solves(A, B, X)


@on("cpu")
@pytest.mark.filterwarnings("error")
def test_values_trip_none_of_numpys_floating_point_errors(backend):
    A = np.array([0, np.nan, np.inf, 1e-310, 1e300])[:, None, None] * np.ones((3, 3))
    with np.errstate(all="raise"):
        assert np.isnan(every_result(backend, A, gaussian((5, 3, 1), float))["solve_ex[0]"]).all()


def test_blas_is_limited_during_a_call_from_any_thread():
    """This thread has limited BLAS through threadpoolctl, which may then ignore the others."""
    blas.load()
    libraries = blas_libraries().select(threading_layer="pthreads")
    if not libraries.lib_controllers:
        pytest.skip("this BLAS has a setting for each thread")
    lowest = blas_threads.Limited(lambda: min(library["num_threads"] for library in libraries.info()), 1, 1)
    with libraries.limit(limits=3), ThreadPoolExecutor(1) as pool:
        assert (lowest(), pool.submit(lowest).result()) == (1, 1)


def test_first_calls_come_from_many_threads():
    run_alone(scenarios.first_calls_from_many_threads)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_process_after_the_threads_were_used(method):
    run_alone(scenarios.child_after_the_threads_were_used, method, **SEVERAL_THREADS)


@pytest.mark.parametrize("strategy", scenarios.STRATEGIES)
def test_fork_while_another_thread_is_inside_a_call(strategy):
    run_alone(scenarios.fork_while_another_thread_is_inside_a_call, strategy, **SEVERAL_THREADS)


def test_ctrl_c_ends_a_long_call_and_the_next_one_works():
    run_alone(scenarios.ctrl_c)


def test_ctrl_c_inside_one_large_matrix():
    run_alone(scenarios.ctrl_c_inside_one_matrix, OMP_NUM_THREADS="2", MALLOC_PERTURB_="165")  # glibc fills new memory


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_inside_a_matrix_to_each_thread(threads):
    run_alone(scenarios.ctrl_c_inside_a_matrix_to_each_thread, threads, MALLOC_PERTURB_="165")


def test_interpreter_exits_during_calls():
    run_alone(scenarios.exit_during_calls, **SEVERAL_THREADS)


def test_an_exit_handler_may_wait_for_a_daemon_thread():
    finished = python(scenarios.QUEUE_JOINED_AT_EXIT, **SEVERAL_THREADS)
    assert (finished.returncode, finished.stdout, finished.stderr) == (0, "fused\nbatched\nlooped\n", "")


@pytest.mark.parametrize(
    ("call", "module"),
    [
        ("tensordot", "gpulinalg._ops.products.multiply"),
        ("inner", "scipy"),
        ("looped", "scipy.linalg"),
        ("fused", "gpulinalg._ops.lu.kernels_"),
        ("fused", "gpulinalg._cpu.drivers_"),
        ("linspace", "gpulinalg._ops.ranges.points_"),
    ],
)
def test_fork_during_another_threads_first_call(call, module):
    run_alone(first_use.fork_during_an_import, call, module)


def test_every_import_on_first_use_holds_up_forks():
    run_alone(first_use.every_import_on_first_use_holds_up_forks)


@pytest.mark.parametrize(("strategy", "count", "n"), [("fused", 2000, 300), ("batched", 1000, 300), ("fused", 1, 4000)])
def test_signal_handler_that_switches_greenlets(strategy, count, n):
    pytest.importorskip("greenlet")
    run_alone(scenarios.handler_switches_greenlets, strategy, count, n)


def test_signal_handler_that_calls_during_a_fork():
    code = """
import os
hooks = []
os.register_at_fork(**dict.fromkeys(["before", "after_in_parent", "after_in_child"], lambda: hooks[0]()))
from tests.support import scenarios
scenarios.handler_calls_during_a_fork(hooks)
"""
    finished = python(code, **SEVERAL_THREADS)
    assert (finished.returncode, finished.stderr) == (0, "")


def test_signal_handler_that_forks_during_a_call():
    run_alone(scenarios.handler_forks_during_a_call, **SEVERAL_THREADS)


@linux_only
@unsanitized
@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("loaded", [False, True])
def test_blas_under_a_memory_cap_answers_or_raises(loaded, threads):
    run_alone(first_use.blas_under_a_rising_memory_cap, loaded, OMP_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=threads)


@linux_only
@pytest.mark.parametrize("call", ["batched", "contraction"])
def test_blas_starts_no_threads_beside_ours(call):
    run_alone(scenarios.blas_threads_do_not_multiply, call, MKL_DYNAMIC="false", **SEVERAL_THREADS)


def test_thread_with_a_small_stack():
    run_alone(scenarios.small_stack, **SEVERAL_THREADS)


@linux_only
@unsanitized
@pytest.mark.parametrize(
    "scenario",
    [
        scenarios.memory_cap,
        scenarios.more_threads_than_the_memory_cap_allows,
        scenarios.memory_does_not_grow_with_the_batch,
        scenarios.a_million_calls,
    ],
)
def test_memory(scenario):
    run_alone(scenario, OMP_NUM_THREADS="2")


@linux_only
@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets x86's control register")
def test_floating_point_modes_are_neither_obeyed_nor_changed():
    run_alone(scenarios.floating_point_modes, **SEVERAL_THREADS)

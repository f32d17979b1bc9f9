"""What `test_load` runs in processes of their own. It imports little, so that they start fast."""

import contextlib
import ctypes
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import gpulinalg as gl
from tests.support.memory import MEGABYTE, memory

STRATEGIES = ("fused", "batched", "looped")


def windows(count, n, dtype=float):
    """A batch of distinct matrices that takes next to no memory, as each overlaps the next."""
    values = np.random.default_rng(0).standard_normal(count + n * n).astype(dtype)
    return np.lib.stride_tricks.sliding_window_view(values, n * n)[:count].reshape(count, n, n)


def assert_works(strategy):
    """Uses gpulinalg's threads, and BLAS's too."""
    for count, n in [(3000, 4), (1, 300)]:
        A = np.tile(2 * np.eye(n)[::-1], (count, 1, 1))
        assert (gl.solve(A, np.arange(n), strategy=strategy) == np.arange(n)[::-1] / 2).all()


def assert_all_work():
    for strategy in STRATEGIES:
        assert_works(strategy)


class EndlessCall:
    """A call that would take longer than any test may."""

    def __init__(self, strategy):
        self.strategy, self.A = strategy, windows(10**6, 300)
        self.out = np.zeros(len(self.A)), np.zeros(len(self.A))

    def __call__(self):
        gl.slogdet(self.A, strategy=self.strategy, out=self.out)

    def wait_until_begun(self):
        """Returns only if the call releases the GIL."""
        while not self.out[0].any():
            time.sleep(0.001)

    def start_in_background(self):
        threading.Thread(target=self, daemon=True).start()
        self.wait_until_begun()


def first_calls_from_many_threads():
    gl.set_num_threads(3)
    together = threading.Barrier(9)

    def call(strategy):
        together.wait()
        assert_works(strategy)

    with ThreadPoolExecutor(9) as pool:
        list(pool.map(call, STRATEGIES * 3))


def _start_child(method):
    warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
    child = multiprocessing.get_context(method).Process(target=assert_all_work, daemon=True)
    child.start()
    child.join()
    assert child.exitcode == 0


def child_after_the_threads_were_used(method):
    assert_all_work()
    _start_child(method)
    assert_all_work()


def fork_while_another_thread_is_inside_a_call(strategy):
    EndlessCall(strategy).start_in_background()
    _start_child("fork")
    assert_works(strategy)


def ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for strategy in STRATEGIES:
        for threads in (1, 3):
            gl.set_num_threads(threads)
            call = EndlessCall(strategy)
            threading.Thread(target=_press_ctrl_c, args=(call,)).start()
            with contextlib.suppress(KeyboardInterrupt):
                call()
            written = call.out[0].copy()
            assert not written.all()
            assert_works(strategy)
            assert (call.out[0] == written).all(), "a thread went on writing after the call had ended"


def ctrl_c_inside_one_matrix():
    """The factorisation stops part of the way, so nothing after it may use the pivots."""
    A = np.random.default_rng(0).standard_normal((3000, 3000))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for function in (gl.lu, gl.rcond, gl.inv, gl.det):
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            function(A)
            time.sleep(1)  # for the signal, where the call was faster
    assert_works("fused")


def ctrl_c_inside_a_matrix_to_each_thread(threads):
    """Neither factorisation comes to its end, although nobody is between two matrices when the signal comes."""
    gl.set_num_threads(threads)
    A, out = windows(2, 5000), (np.zeros(2), np.zeros(2))
    gl.slogdet(A[:, :9, :9], strategy="fused")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        gl.slogdet(A, strategy="fused", out=out)
    assert not out[0].any()
    assert_works("fused")


def _press_ctrl_c(call):
    call.wait_until_begun()
    os.kill(os.getpid(), signal.SIGINT)


def exit_during_calls():
    for strategy in STRATEGIES:
        EndlessCall(strategy).start_in_background()


# The handler is registered before gpulinalg is imported, so it runs after any that gpulinalg registers.
QUEUE_JOINED_AT_EXIT = """
import atexit, queue, threading
jobs = queue.Queue()
atexit.register(lambda: [*map(jobs.put, STRATEGIES), jobs.join()])
from tests.support.scenarios import STRATEGIES, assert_works

def work():
    for strategy in iter(jobs.get, None):
        assert_works(strategy)
        print(strategy)
        jobs.task_done()

threading.Thread(target=work, daemon=True).start()
"""


def handler_switches_greenlets(strategy, count, n):
    """The other greenlet's frames take the place of the call's, for long enough that a worker would notice."""
    import greenlet

    gl.set_num_threads(3)
    A, main, visits = windows(count, n), greenlet.getcurrent(), []
    expected = gl.slogdet(A, strategy=strategy)
    out = np.zeros(A.shape[:-2]), np.zeros(A.shape[:-2])

    def deep(levels):
        return sum(map(deep, [levels - 1])) if levels else time.sleep(0.05) or 0

    def visit():
        main.switch()
        while True:
            visits.append(not out[0].all())
            deep(200)
            assert_works(strategy)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            main.switch()

    other = greenlet.greenlet(visit)
    other.switch()
    signal.signal(signal.SIGALRM, lambda *_: other.switch())
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    gl.slogdet(A, strategy=strategy, out=out)
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    assert any(visits)
    assert np.array_equal(out, expected)


def handler_calls_during_a_fork(early_hooks):
    """Hooks that were registered before gpulinalg's and after them raise the signal at every stage of the fork."""
    warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
    handled = []
    signal.signal(signal.SIGUSR1, lambda *_: handled.append(assert_all_work()))
    assert_all_work()
    stages = dict.fromkeys(["before", "after_in_parent", "after_in_child"], lambda: signal.raise_signal(signal.SIGUSR1))
    os.register_at_fork(**stages)
    early_hooks.append(stages["before"])
    if os.fork() == 0:
        os._exit(len(handled))
    assert (len(handled), os.waitstatus_to_exitcode(os.wait()[1])) == (4, 4)


def handler_forks_during_a_call():
    """The child has lost the workers, so its call fails."""
    warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)

    def fork(*_):
        if os.fork():
            assert os.wait()[1] == 0
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, fork)
    assert_all_work()
    for strategy in STRATEGIES:
        call = EndlessCall(strategy)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            call()
        except RuntimeError:
            assert_all_work()
            os._exit(0)
        except KeyboardInterrupt:
            assert_works(strategy)


def blas_threads_do_not_multiply(call):
    """MKL would start a team for each of our threads."""
    gl.set_num_threads(3)
    gl.det(np.eye(2), strategy="batched")
    A, before = windows(24, 400).copy(), len(os.listdir("/proc/self/task"))
    if call == "batched":
        gl.inv(A, strategy="batched")
    else:
        A = np.ones((6, 9000, 64), np.float32)  # sums so long that they are left to BLAS
        assert gl.explain(gl.tensordot, A[::2], A[0], (1, 0)).strategy == "batched"
        gl.tensordot(A[::2], A[0], (1, 0))
    assert len(os.listdir("/proc/self/task")) == before + 2


def small_stack():
    threading.stack_size(128 * 1024)
    with ThreadPoolExecutor(1) as pool:
        for strategy in STRATEGIES:
            for count, n, dtype in [(37, 8, complex), (37, 32, complex), (2, 100, complex), (1, 700, float)]:
                A = np.tile(np.eye(n, dtype=dtype), (count, 1, 1))
                assert (pool.submit(gl.inv, A, strategy=strategy).result() == A).all()
                assert (pool.submit(gl.inv, A, assume_a="pos", strategy=strategy).result() == A).all()
                assert (pool.submit(gl.cholesky_inverse, A, strategy=strategy).result() == A).all()
                assert (pool.submit(gl.det, A, strategy=strategy).result() == 1).all()
                assert np.allclose(pool.submit(gl.rcond, A, strategy=strategy).result(), 1)


def memory_cap():
    assert_all_work()
    results_too_large, work_too_large = windows(10**6, 16), np.broadcast_to(1.0, (2, 8000, 8000))
    resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + 300 * MEGABYTE, resource.RLIM_INFINITY))
    for strategy in STRATEGIES:
        for function, A in [(gl.inv, results_too_large), (gl.det, work_too_large), (gl.rcond, work_too_large)]:
            try:
                function(A, strategy=strategy)
            except MemoryError:
                assert_works(strategy)
            else:
                raise AssertionError(f"{function.__name__} under {strategy} did not run out of memory")


def more_threads_than_the_memory_cap_allows():
    assert_all_work()
    A = np.tile(2 * np.eye(200), (100, 1, 1))
    resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + 24 * MEGABYTE, resource.RLIM_INFINITY))
    gl.set_num_threads(32)
    for strategy in STRATEGIES:
        with contextlib.suppress(MemoryError):
            assert (gl.det(A, strategy=strategy) == 2.0**200).all()


def memory_does_not_grow_with_the_batch():
    """Any of these operands would take 200 MB as a copy."""
    A = windows(10**5, 16)
    shared = np.broadcast_to(np.eye(160, dtype=np.int8), (1000, 160, 160))
    assert_all_work()
    before = memory("VmRSS")
    for strategy in STRATEGIES:
        gl.det(A, strategy=strategy)
        gl.solve_triangular(A, np.ones(16), upper=True, strategy=strategy)
        gl.solve(shared, np.ones((1000, 160)), vector=True, strategy=strategy)
        assert memory("VmHWM") - before < 50 * MEGABYTE, strategy


def a_million_calls():
    A, b, singular = np.eye(2), np.ones(2), np.ones((2, 2))
    references = sys.getrefcount(A)

    def calls(rounds):
        for strategy in STRATEGIES:
            for _ in range(rounds):
                gl.solve(A, b, strategy=strategy)
                gl.lu_factor_ex(A, strategy=strategy)
                gl.det(A, strategy=strategy)
            for count in range(400):
                gl.rcond(A.tolist(), strategy=strategy)
                gl.inv(np.empty((count, 0, 0)), strategy=strategy)  # a new plan each time
                with contextlib.suppress(gl.SingularMatrixError):
                    gl.inv(singular, strategy=strategy)

    calls(1)
    calls(1)  # the cache of plans has now been full
    before = memory("VmRSS")
    calls(110_000)
    grown = memory("VmRSS") - before
    assert grown < 110_000 * 16, f"grew by {grown} bytes, enough for the smallest block in every call of one kind"
    assert sys.getrefcount(A) == references


def floating_point_modes():
    """Another library has turned on flush-to-zero and rounding up."""
    libm, default, now = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    mxcsr, modes, flush_and_round_up = 7, 0xFFC0, 0x8040 | 0x4000
    A = np.random.default_rng(0).standard_normal((3000, 5, 5))
    A[::7] *= 2.0**-1030
    libm.fegetenv(default)
    for strategy in STRATEGIES:
        expected = gl.lu_factor(A, strategy=strategy).LU
        libm.fegetenv(now)
        assert now[mxcsr] & modes == default[mxcsr] & modes
        now[mxcsr] |= flush_and_round_up
        libm.fesetenv(now)
        LU = gl.lu_factor(A, strategy=strategy).LU
        libm.fegetenv(now)
        libm.fesetenv(default)
        assert now[mxcsr] & modes == default[mxcsr] & modes | flush_and_round_up
        assert (expected == LU).all()

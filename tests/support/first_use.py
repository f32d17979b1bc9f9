"""What `test_load` runs in a process that has made no call yet."""

import contextlib
import logging
import os
import resource
import signal
import sys
import threading
import time
import warnings

import numpy as np

import gpulinalg as gl
from gpulinalg._core import forks
from tests.support.memory import MEGABYTE, memory

FIRST_CALLS = {
    "tensordot": lambda: gl.tensordot(np.eye(3), np.eye(3)) == 3,
    "inner": lambda: gl.inner(np.eye(40), np.eye(40)).trace() == 40,
    "looped": lambda: gl.det(3 * np.eye(2), strategy="looped") == 9,
    "fused": lambda: gl.det(3 * np.eye(2), strategy="fused") == 9,
    "linspace": lambda: gl.linspace(0, 4, 3)[1] == 2,
}


def fork_during_an_import(call, module):
    warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
    importing, forking, delayed = threading.Event(), threading.Event(), []

    class Delay:
        def find_spec(self, name, *_):
            if name.startswith(module) and not importing.is_set():
                delayed.append(name)
                importing.set()
                forking.wait()
                time.sleep(0.2)
                logging.getLogger(name)  # as many imports do, which takes a lock that a fork takes too

    sys.meta_path.insert(0, Delay())
    first = threading.Thread(target=lambda: (FIRST_CALLS[call](), importing.set()))
    first.start()
    importing.wait()
    assert delayed, f"the call does not import {module}"
    forking.set()
    if os.fork() == 0:
        signal.alarm(30)
        os._exit(0 if FIRST_CALLS[call]() else 1)
    assert os.wait()[1] == 0
    first.join()


def every_import_on_first_use_holds_up_forks():
    unguarded = []

    class Watch:
        def find_spec(self, name, *_):
            if not forks._lock._is_owned():
                unguarded.append(name)

    sys.meta_path.insert(0, Watch())
    A = np.eye(3)
    for call in FIRST_CALLS.values():
        assert call()
    gl.inv(A.tolist(), out=A)
    gl.lu(A.astype(">f4").view(np.matrix))
    gl.inner(np.ones((1000, 3)), A)
    gl.logspace(0, 3, 4, dtype=int)
    gl.explain(gl.solve, A, A)
    with contextlib.suppress(gl.SingularMatrixError):
        gl.inv(0 * A)
    assert unguarded == []


def gil_stays_off():
    assert all(call() for call in FIRST_CALLS.values())
    assert not sys._is_gil_enabled()


def blas_under_a_rising_memory_cap(loaded):
    """Each route into BLAS runs out of memory at each of its steps in turn, and in the end succeeds."""
    A, large = np.ones((600, 600)), 2 * np.eye(2500)
    batch = np.tile(2 * np.eye(200), (20, 1, 1))
    routes = [
        lambda: (gl.inner(A, A[0]) == 600).all(),
        lambda: (gl.inner(A[:100], A[0]) == 600).all(),
        lambda: (gl.inner(A, A) == 600).all(),
        lambda: (gl.det(batch, strategy="batched") == 2.0**200).all(),
        lambda: gl.slogdet(large, strategy="looped").sign == 1,
    ]
    if loaded:
        import scipy.linalg  # noqa: F401
    for route in routes:
        for room in range(20, 2000, 8):
            resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + room * MEGABYTE, resource.RLIM_INFINITY))
            try:
                assert route()
                break
            except MemoryError:
                continue
        else:
            raise AssertionError("no room was enough")

"""Turning it on and off, the report, and living with threads, signals, forks and exits."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from numpy.linalg import inv

import gpulinalg as gl
from gpulinalg._cpu import numpy_loops
from tests.accelerate.calls import positive, rows
from tests.support.processes import linux_only, python

A = positive((2000, 3, 3))
INVERSE = inv(A)


def is_served():
    with mock.patch.object(numpy_loops, "fill", wraps=numpy_loops.fill) as fill:
        np.testing.assert_allclose(inv(A), INVERSE, atol=1e-12)
    return fill.called


def test_handles_nest_and_are_undone_in_any_order():
    assert not is_served()
    first, second = gl.accelerate(), gl.accelerate(report=True)
    first.undo()
    first.undo()
    assert is_served()
    with gl.accelerate():
        second.undo()
        assert is_served()
    assert not is_served()


def test_a_report_has_the_calls_of_its_own_time():
    B, unknown = positive((300, 300)), A.copy()
    unknown[:2] = np.nan
    with gl.accelerate(report=True) as outer:
        inv(A)
        with gl.accelerate(report=True) as inner:
            inv(unknown)
            B @ B
            np.linalg.eigvals(B[:3, :3])
    inv(A)
    assert set(rows(inner)) == {
        ("inv", "gpulinalg, but for 2 that are singular or not finite"),
        ("matmul", "NumPy: too few matrices"),
        ("eigvals", "NumPy: there is no kernel for it"),
    }
    (line,) = (line for line in outer.report().splitlines() if line.startswith("inv"))
    assert line.split()[:5] == ["inv", "float64", "3x3", "2", "4,000"]


def test_a_report_stays_small():
    with gl.accelerate(report=True) as handle:
        for n in range(1, 101):
            np.ones(n) @ np.ones(n)
    assert handle.report().splitlines()[-1].startswith("and 70 more")


def test_without_counting_the_report_says_how_to():
    with gl.accelerate() as handle:
        assert "report=True" in handle.report()
    with pytest.raises(TypeError, match="accelerate: report must be True or False; got 'yes'"):
        gl.accelerate("yes")


def test_a_gufunc_that_we_do_not_know_is_left_alone():
    finished = python(
        "import numpy as np, gpulinalg as gl; module = np.linalg._umath_linalg; known = module.inv\n"
        "module.inv = module.eig; handle = gl.accelerate(report=True); module.inv = known\n"
        "np.linalg.inv(np.tile(np.eye(2), (999, 1, 1))); print(handle.report())"
    )
    assert "were not called" in finished.stdout
    assert f"NumPy {np.__version__} computes inv in a way that gpulinalg does not know" in finished.stdout


def test_undo_is_safe_while_calls_run():
    done = threading.Event()

    def multiply():
        errors = [abs(inv(A) @ A - np.eye(3)).max()]
        while not done.is_set():
            errors.append(abs(inv(A) @ A - np.eye(3)).max())
        return np.max(errors)

    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(multiply) for _ in range(3)]
        for turn in range(100):
            with gl.accelerate(report=turn % 2):
                done.wait(0.001)
        done.set()
    assert max(result.result() for result in results) < 1e-12


def test_without_memory_numpy_takes_over():
    with gl.accelerate(report=True) as handle, mock.patch.object(numpy_loops, "fill", side_effect=MemoryError):
        np.testing.assert_array_equal(inv(A), INVERSE)
    assert rows(handle) == [("inv", "NumPy: there was no room")]


def test_an_interrupt_arrives_and_leaves_a_whole_result(request):
    out, before = np.zeros_like(A), signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def invert():
        np.linalg._umath_linalg.inv(A, out=out)
        threading.Event().wait(0.01)

    interrupting = mock.patch.object(numpy_loops, "fill", side_effect=lambda *_: signal.raise_signal(signal.SIGINT))
    with gl.accelerate(), interrupting, pytest.raises(KeyboardInterrupt):
        invert()
    np.testing.assert_array_equal(out, INVERSE)


@linux_only
def test_forks_finalisers_and_daemon_threads():
    finished = python("""
import os, threading, warnings, numpy as np, gpulinalg as gl
warnings.simplefilter("ignore", DeprecationWarning)  # of a fork with threads
gl.accelerate()
A = np.tile(2 * np.eye(3), (20_000, 1, 1))
def spin():
    while True:
        np.linalg.inv(A) @ A
class Late:
    def __del__(self, A=A, write=os.write):
        write(1, b"%d" % (A @ A)[-1, 0, 0])
threading.Thread(target=spin, daemon=True).start()
for _ in range(5):
    if not os.fork():
        os._exit(int((np.linalg.inv(A) @ A).sum() != 60_000))
    assert os.wait()[1] == 0
np.late = Late()
""")
    assert (finished.returncode, finished.stderr) == (0, "")
    assert finished.stdout in ("4", "")  # Python does not promise to finalise it

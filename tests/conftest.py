import functools
import sys

import pytest

import gpulinalg as gl
from gpulinalg._core import route
from gpulinalg._cpu import isa
from gpulinalg._gpu.probe import gpu_count

pytest.register_assert_rewrite("tests.support", "tests.table")

from tests.support.backends import BACKENDS  # noqa: E402  (after the line above, or its asserts say nothing)
from tests.support.blas import blas_libraries  # noqa: E402

collect_ignore = ["runtime/test_load.py"] if sys.platform == "win32" else []  # it forks, and sends signals
_gpu_count = functools.cache(gpu_count)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that need minutes or many gigabytes")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("needs --slow")
    if item.get_closest_marker("gpu") and not _gpu_count():
        pytest.skip("CuPy finds no GPU")


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    """On a busy machine, BLAS's spinning threads slow small calls a hundredfold. `test_load` turns them on."""
    with blas_libraries().limit(limits=1):
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_stored_tuning(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def use_isa():
    """A function that switches the CPU kernels' instruction set until the test ends."""
    before = isa.active()

    def switch(name):
        if name != isa.active():
            isa._active = name
            route.forget_plans()

    yield switch
    switch(before)


@pytest.fixture
def use_threads():
    """`set_num_threads`, until the test ends."""
    before = gl.get_num_threads()
    yield gl.set_num_threads
    gl.set_num_threads(before)


@pytest.fixture(params=[pytest.param(backend, id=str(backend), marks=backend.marks) for backend in BACKENDS])
def backend(request, use_isa):
    """Each device, strategy and instruction set in turn. `support.backends.on` narrows the choice."""
    use_isa(request.param.isa or isa.active())
    return request.param

"""Sends every size through gpulinalg. As ``pytest -p tests.accelerate.forced``, it does so for other people's tests."""

import contextlib
from unittest import mock

import gpulinalg as gl
from gpulinalg import _accelerate
from gpulinalg._cpu.numpy_loops import Worth


@contextlib.contextmanager
def forced(report=False):
    known, unknown = _accelerate._survey()
    eager = [(loop._replace(worth=Worth(0, 0, most_elements=loop.worth.most_elements)), *rest) for loop, *rest in known]
    with mock.patch.object(_accelerate, "_survey", return_value=(eager, unknown)), gl.accelerate(report) as handle:
        yield handle


def pytest_configure(config):
    stack = contextlib.ExitStack()
    stack.enter_context(forced())
    config.add_cleanup(stack.close)

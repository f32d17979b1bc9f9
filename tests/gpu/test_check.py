"""``python -m gpulinalg check``."""

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg.__main__ import main
from gpulinalg._cli.workload import workloads

pytestmark = pytest.mark.gpu

_SMALL = ["check", "--sizes", "3", "--dtypes", "float64", "--elements", "100"]


def test_check_passes_and_names_the_card(capsys):
    import cupy

    assert main(_SMALL) == 0
    printed = capsys.readouterr().out
    assert cupy.cuda.runtime.getDeviceProperties(0)["name"].decode() in printed
    assert printed.endswith("Passed.\n")


def test_check_finds_one_wrong_member(capsys, monkeypatch):
    def faulty_det(A, *, strategy="auto", det=gl.det):
        result = det(A, strategy=strategy)
        if strategy == "fused":
            result[5:6].set(np.full(1, 1e-3) + result[5:6].get())
        return result

    workloads()  # they must be made from the true function
    monkeypatch.setattr(gl, "det", faulty_det)
    assert main([*_SMALL, "--operations", "det"]) == 1
    faults = [line for line in capsys.readouterr().out.splitlines() if line.startswith("WRONG")]
    assert faults
    assert all('"fused": det float64 n=3' in line for line in faults)

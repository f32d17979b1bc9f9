"""The programs in benchmarks/: that they compute the right things, never how fast."""

import os
import subprocess
import sys

import numpy as np
import pytest

from gpulinalg._cli.cases import Case
from tests.support.processes import ROOT
from tests.support.tools import QUICK, quick_and_untuned  # noqa: F401

goals, overheads = (pytest.importorskip(f"benchmarks.{name}") for name in ("goals", "overheads"))


@pytest.mark.parametrize(
    ("points", "text"),
    [
        ([(2, 0), (8, 0)], "4.0x"),
        ([(3.7, 0)], "3.7x"),
        ([(3.5, 0.7)], "3.5x MISSED"),
        ([(1, 0.8), (4, 0)], "2.0x *"),
        ([(np.nan, 0)], "no peer"),
    ],
)
def test_verdict_on_a_goal_of_four(points, text):
    assert goals.verdict(points, 4) == text


def test_goals_can_be_filtered(capsys, monkeypatch):
    monkeypatch.setattr(goals, "gemm_rate", lambda device, dtype: 1e9)
    assert goals.main(["--operations", "solve", "det", "--dtypes", "float64", "--sizes", "4", "8", *QUICK]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("solve, n 1-8", "16x", "One small call", "NaN", "dependent"))
    assert not any(part in printed for part in ("float32", "cholesky"))


def test_overheads_can_be_filtered(capsys):
    assert overheads.main(["--operations", "cholesky", "--sizes", "3", "--elements", "64", "--rounds", "1"]) == 0
    printed = capsys.readouterr().out
    assert (printed.count("float64"), "cholesky float64 n=3 batch=8" in printed) == (1, True)


@pytest.mark.parametrize("program", [goals, overheads], ids=lambda module: module.__name__)
def test_an_absurd_size_is_refused_at_once(program, capsys):
    with pytest.raises(SystemExit, match="2"):
        program.main(["--sizes", "1e7"])
    assert "GB of memory" in capsys.readouterr().err


def test_a_benchmark_can_be_selected_by_its_id():
    pytest.importorskip("pytest_benchmark")
    name = "solve-float64-n4-batch31250-nrhs1-auto"
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "benchmarks/test_speed.py", "-k", name]
    plain = os.environ | {"PYTEST_ADDOPTS": ""}  # a second -q would print only a count
    assert f"test_speed[{name}]" in subprocess.check_output(command, cwd=ROOT, env=plain, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_working_memory_counts_temporaries_but_neither_operands_nor_results(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert overheads.working_memory(Case("inv", 8, 40_000)) < 8e6  # of 20 MB each
    monkeypatch.setattr(overheads, "our_call", lambda _: (lambda a: np.ones(10**7 if a.ndim == 3 else 1).sum(), {}))
    assert overheads.peak_of(Case("inv", 2, 2)) > 40e6

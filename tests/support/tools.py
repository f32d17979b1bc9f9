"""Keeps the tests of the commands and the benchmarks quick."""

import pytest

from gpulinalg._cli import measure, timing

QUICK = ["--rounds", "1", "--peers", "numpy", "--elements", "64"]


@pytest.fixture(autouse=True)
def quick_and_untuned(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(timing, "settle", lambda: None)
    monkeypatch.setattr(measure, "gemm_rate", lambda device, dtype: 1e9)
    monkeypatch.setattr(measure, "_copy_bandwidth", lambda device, elements: 1e9)

"""Each example checks its own answer, and exits with an error if it is wrong."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("arrays", ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["robertson", "kalman", "circuit", "adi", "pixels"])
def test_example(name, arrays, tmp_path):
    if name == "circuit":
        pytest.importorskip("matplotlib")
    command = [sys.executable, EXAMPLES / f"{name}.py", "--count", "100", *(["--gpu"] if arrays == "cupy" else [])]
    baseline, ours, _ = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=600).splitlines()
    assert baseline.split()[:3] == ["scipy.linalg" if name == "adi" else "numpy.linalg", "on", "numpy"]
    assert ours.split()[:3] == ["gpulinalg", "on", arrays]
    assert (tmp_path / "circuit.png").exists() == (name == "circuit")

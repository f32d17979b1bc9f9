"""Runs a function in a fresh interpreter, where it may fork, crash, hang or change the process for good."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HANG_SECONDS = 60

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
unsanitized = pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""), reason="AddressSanitizer holds on to memory"
)


def python(code, **variables):
    """The finished process. A variable that is None is removed from its environment."""
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-X", "faulthandler", "-c", code]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=HANG_SECONDS)


def run_alone(function, *args, **variables):
    """The process must end well, and say nothing on stderr."""
    name = function.__name__
    finished = python(f"from {function.__module__} import {name}; {name}(*{args!r})", **variables)
    assert (finished.returncode, finished.stderr) == (0, ""), finished.stderr

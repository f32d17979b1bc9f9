"""Describes the CPU."""

import functools
import platform

from gpulinalg._core.forks import importing
from gpulinalg._cpu import isa, threads


def machine(device: str) -> str:
    """What a tuning holds for."""
    return f"{_cpu_model()}, {isa.active()}, {threads.limit()} threads"


@functools.cache
def _cpu_model() -> str:
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as lines:
            return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    except (OSError, StopIteration):  # not Linux, or Arm
        with importing():  # `processor` imports subprocess
            return platform.processor() or platform.machine()

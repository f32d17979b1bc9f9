"""The kernels of the family's routines on the CPU."""

from collections.abc import Sequence

from gpulinalg._core.kernels import Kernel
from gpulinalg._ops.spectral import eigh_cpu, svd_cpu

KERNELS: dict[str, Sequence[Kernel]] = {**eigh_cpu.KERNELS, **svd_cpu.KERNELS}

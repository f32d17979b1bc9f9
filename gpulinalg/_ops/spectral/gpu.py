"""The kernels of the family's routines on a GPU."""

from collections.abc import Sequence

from gpulinalg._core.kernels import Kernel

KERNELS: dict[str, Sequence[Kernel]] = {}

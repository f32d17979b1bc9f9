"""The kernels of the family's routines on a GPU."""

from collections.abc import Sequence

from gpulinalg._core.kernels import Kernel
from gpulinalg._ops.spectral import eigh_gpu, svd_gpu

KERNELS: dict[str, Sequence[Kernel]] = {**eigh_gpu.KERNELS, **svd_gpu.KERNELS}

"""The BLAS libraries of NumPy and SciPy."""

import scipy.linalg  # noqa: F401  (loads SciPy's)
import threadpoolctl


def blas_libraries():
    """Their controller. It leaves out gpulinalg, which ``threadpool_limits(1, "blas")`` would limit too."""
    return threadpoolctl.ThreadpoolController().select(internal_api=["openblas", "mkl", "blis", "flexiblas"])

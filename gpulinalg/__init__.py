"""Batched linear algebra for NumPy and CuPy arrays: factorisations, solves, eigenvalues, products and ranges."""

from gpulinalg import _threadpool  # noqa: F401  (registers with threadpoolctl)
from gpulinalg._accelerate import Acceleration, accelerate
from gpulinalg._control import explain, get_num_threads, set_num_threads, show_config
from gpulinalg._core.errors import (
    DeviceError,
    DTypeError,
    NotPositiveDefiniteError,
    ShapeError,
    SingularMatrixError,
    StrategyError,
)
from gpulinalg._core.operation import Explanation
from gpulinalg._ops.banded.api import solve_banded, solve_tridiagonal
from gpulinalg._ops.cholesky.api import cholesky, cholesky_ex, cholesky_inverse, cholesky_solve
from gpulinalg._ops.least_squares.api import lstsq, pinv
from gpulinalg._ops.lu.determinant import det, lu_slogdet, rcond, slogdet
from gpulinalg._ops.lu.factor import lu, lu_factor, lu_factor_ex, lu_unpack
from gpulinalg._ops.lu.solve import lu_solve
from gpulinalg._ops.products.api import inner, matmul, matvec, tensordot, vecdot
from gpulinalg._ops.qr.api import qr
from gpulinalg._ops.ranges.api import linspace, logspace
from gpulinalg._ops.solve.inverses import inv, inv_ex
from gpulinalg._ops.solve.systems import solve, solve_ex
from gpulinalg._ops.spectral.eigh_api import eigh, eigvalsh
from gpulinalg._ops.spectral.svd_api import svd, svdvals
from gpulinalg._ops.triangular.api import solve_triangular
from gpulinalg._version import __version__

from gpulinalg import meta  # isort: skip  (it reads the rows that the imports above have entered)

__all__ = [
    "Acceleration",
    "DTypeError",
    "DeviceError",
    "Explanation",
    "NotPositiveDefiniteError",
    "ShapeError",
    "SingularMatrixError",
    "StrategyError",
    "__version__",
    "accelerate",
    "cholesky",
    "cholesky_ex",
    "cholesky_inverse",
    "cholesky_solve",
    "det",
    "eigh",
    "eigvalsh",
    "explain",
    "get_num_threads",
    "inner",
    "inv",
    "inv_ex",
    "linspace",
    "logspace",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_slogdet",
    "lu_solve",
    "lu_unpack",
    "matmul",
    "matvec",
    "meta",
    "pinv",
    "qr",
    "rcond",
    "set_num_threads",
    "show_config",
    "slogdet",
    "solve",
    "solve_banded",
    "solve_ex",
    "solve_triangular",
    "solve_tridiagonal",
    "svd",
    "svdvals",
    "tensordot",
    "vecdot",
]

"""Batched LU factorisation, solves, contractions and ranges for NumPy and CuPy arrays."""

from gpulinalg import meta
from gpulinalg._api import threadpool as _threadpool  # noqa: F401  (registers with threadpoolctl)
from gpulinalg._api.contract import inner, tensordot
from gpulinalg._api.control import explain, get_num_threads, set_num_threads, show_config
from gpulinalg._api.determinant import det, lu_slogdet, slogdet
from gpulinalg._api.factor import lu, lu_factor, lu_factor_ex, lu_unpack
from gpulinalg._api.invert import inv, inv_ex, rcond
from gpulinalg._api.ranges import linspace, logspace
from gpulinalg._api.solve import lu_solve, solve, solve_ex, solve_triangular
from gpulinalg._errors import DeviceError, DTypeError, ShapeError, SingularMatrixError, StrategyError
from gpulinalg._operation import Explanation
from gpulinalg._version import __version__

__all__ = [
    "DTypeError",
    "DeviceError",
    "Explanation",
    "ShapeError",
    "SingularMatrixError",
    "StrategyError",
    "__version__",
    "det",
    "explain",
    "get_num_threads",
    "inner",
    "inv",
    "inv_ex",
    "linspace",
    "logspace",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_slogdet",
    "lu_solve",
    "lu_unpack",
    "meta",
    "rcond",
    "set_num_threads",
    "show_config",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "tensordot",
]

"""The products in place of NumPy's loops."""

from typing import Any

import numpy as np

from gpulinalg._core.operation import OPERATIONS, Operation
from gpulinalg._cpu import isa, pool
from gpulinalg._cpu.numpy_loops import Loop, Run, Worth, not_finite, unscreened
from gpulinalg._ops.products.cpu import UNSEEN

_UNDERFLOW = 4  # among the floating-point exceptions; the others leave a result that is not finite


def _watched(operation: Operation, *options: bool) -> Run:
    """NumPy does again whatever it may have to warn of, so that the warnings are exactly its own."""
    multiply = unscreened(operation, *options)

    def run(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> np.ndarray | str | None:
        pool.raised_exceptions()
        multiply(a, b, out)
        raised = pool.raised_exceptions()
        if raised & (_UNDERFLOW | UNSEEN) and np.geterr()["under"] != "ignore":
            return "it may have to report an underflow"
        if b.shape[1] == 1:
            out += 0  # NumPy adds even a single product to +0, which takes the sign from -0
        # BLAS multiplies a complex result by 1 + 0j, which turns an infinity into NaN.
        return not_finite(out) if raised & ~_UNDERFLOW or out.dtype.kind == "c" else None

    return run


_adjoint_product = _watched(OPERATIONS["matmul"], True, False)


def _vecmat(x: np.ndarray, A: np.ndarray, out: np.ndarray) -> np.ndarray | str | None:
    return _adjoint_product(x[:, :, None], A, out[:, None])


def _shortcut(dtype: np.dtype[Any]) -> object:
    return isa.load("gpulinalg._ops.products.kernels", dtype).SHORTCUT


_integer_matmul = unscreened(OPERATIONS["matmul"], False, False)
_matmul, _matvec = _watched(OPERATIONS["matmul"], False, False), _watched(OPERATIONS["matvec"])
_MATMUL = "(n?,k),(k,m?)->(n?,m?)"
_WORTH = Worth(least_work=500_000, member_work=5000, least_members=2, most_work=200**3, most_elements=2**18)
# One thin product gains too, and the more as it would leave the threads of NumPy's BLAS spinning on our cores.
_MATMUL_WORTH = _WORTH._replace(small_operands=2, small_elements=512, least_size=6)
_DOTS_WORTH = _WORTH._replace(least_work=200_000, member_work=400, least_members=16)
_INEXACT = "fdFD"

LOOPS = [
    Loop("matmul", "matmul", _MATMUL, _matmul, _MATMUL_WORTH, _INEXACT, _shortcut),
    # NumPy has no BLAS for integers, so one large product gains too.
    Loop("matmul", "matmul", _MATMUL, _integer_matmul, Worth(least_work=20_000, member_work=0), "bBhHiIlLqQ"),
    Loop("matvec", "matvec", "(m,n),(n)->(m)", _matvec, _WORTH, _INEXACT),
    Loop("vecmat", "vecmat", "(n),(n,m)->(m)", _vecmat, _WORTH, _INEXACT),
    Loop("vecdot", "vecdot", "(n),(n)->()", _watched(OPERATIONS["vecdot"]), _DOTS_WORTH, _INEXACT),
]

"""QR in place of NumPy's loops, which pass LAPACK's reflectors from one to the next."""

import numpy as np

from gpulinalg._core.batched import batched
from gpulinalg._cpu.numpy_loops import Loop, Worth, not_finite, screened, unscreened
from gpulinalg._ops.qr.rules import GEQRF, ORGQR, ORGQR_COMPLETE

_geqrf = unscreened(batched("qr", "A(m,n) -> reflectors(m,n), tau(r)", "", lambda call: call.done(GEQRF)))
_ORGQR = batched("qr", "reflectors(m,n), tau(r) -> Q(m,r)", "", lambda call: call.done(ORGQR))
_ORGQR_COMPLETE = batched("qr", "reflectors(m,n), tau(r) -> Q(m,m)", "", lambda call: call.done(ORGQR_COMPLETE))


def _factor_in_place(A: np.ndarray, tau: np.ndarray) -> np.ndarray | None:
    left = not_finite(A)
    kept = None if left is None else A[left]
    _geqrf(A, A, tau)
    if left is not None:
        A[left] = kept
    return left


_WORTH = Worth(least_work=1500, member_work=30, least_members=4, most_elements=2**14)

LOOPS = [
    Loop("qr", "qr_r_raw", "(m,n)->(p)", _factor_in_place, _WORTH),
    Loop("qr (forming Q)", "qr_reduced", "(m,n),(k)->(m,k)", screened(_ORGQR, by=[0, 1]), _WORTH),
    Loop("qr (forming Q)", "qr_complete", "(m,n),(n)->(m,m)", screened(_ORGQR_COMPLETE, by=[0, 1]), _WORTH),
]

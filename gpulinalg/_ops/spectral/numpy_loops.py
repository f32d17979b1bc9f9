"""`eigh` and the SVD in place of NumPy's loops."""

from gpulinalg._core.operation import OPERATIONS
from gpulinalg._cpu.numpy_loops import Loop, Worth, screened

_WORTH = Worth(least_work=300, member_work=15, least_members=4, most_elements=160**2)
_EIGH, _EIGVALSH, _SVD = (OPERATIONS[name] for name in ("eigh", "eigvalsh", "svd"))
_EIGENVALUES, _SINGULAR_VALUES = [1], [2]  # all NaN for a member that is not finite
_values = screened(OPERATIONS["svdvals"], by=[1])
_reduced, _full = (screened(_SVD, full, by=_SINGULAR_VALUES) for full in (False, True))

LOOPS = [
    Loop("eigh", "eigh_lo", "(m,m)->(m),(m,m)", screened(_EIGH, "L", by=_EIGENVALUES), _WORTH),
    Loop("eigh", "eigh_up", "(m,m)->(m),(m,m)", screened(_EIGH, "U", by=_EIGENVALUES), _WORTH),
    Loop("eigvalsh", "eigvalsh_lo", "(m,m)->(m)", screened(_EIGVALSH, "L", by=_EIGENVALUES), _WORTH),
    Loop("eigvalsh", "eigvalsh_up", "(m,m)->(m)", screened(_EIGVALSH, "U", by=_EIGENVALUES), _WORTH),
    Loop("svdvals", "svd", "(m,n)->(p)", _values, _WORTH),
    Loop("svd", "svd_s", "(m,n)->(m,p),(p),(p,n)", _reduced, _WORTH),
    Loop("svd", "svd_f", "(m,n)->(m,m),(p),(n,n)", _full, _WORTH),
    # NumPy 2.0 has one gufunc for wide matrices and one for tall ones.
    Loop("svdvals", "svd_m", "(m,n)->(m)", _values, _WORTH),
    Loop("svdvals", "svd_n", "(m,n)->(n)", _values, _WORTH),
    Loop("svd", "svd_m_s", "(m,n)->(m,m),(m),(m,n)", _reduced, _WORTH),
    Loop("svd", "svd_n_s", "(m,n)->(m,n),(n),(n,n)", _reduced, _WORTH),
    Loop("svd", "svd_m_f", "(m,n)->(m,m),(m),(n,n)", _full, _WORTH),
    Loop("svd", "svd_n_f", "(m,n)->(m,m),(n),(n,n)", _full, _WORTH),
    Loop("eig", "eig", "(m,m)->(m),(m,m)", None),
    Loop("eigvals", "eigvals", "(m,m)->(m)", None),
]

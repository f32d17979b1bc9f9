"""One call of each kind on the same batch, for the tests that follow a member from one batch to another."""

import numpy as np

import gpulinalg as gl
from tests.support.cases import parts


def every_result(backend, A, B):
    """Each result by name, with the batch axes of `A`. `A` also stands in for given factors. Nothing raises."""
    n = A.shape[-1]
    pivots = np.full(A.shape[:-1], n, np.int32)
    results = {
        "lu_factor_ex": backend.run(gl.lu_factor_ex, A),
        "lu": backend.run(gl.lu, A),
        "solve_ex": backend.run(gl.solve_ex, A, B),
        "lu_solve": backend.run(gl.lu_solve, A, pivots, B, check_errors=False),
        "solve_triangular": backend.run(gl.solve_triangular, A, B, upper=True, check_errors=False),
        "inv_ex": backend.run(gl.inv_ex, A),
        "det": backend.run(gl.det, A),
        "slogdet": backend.run(gl.slogdet, A),
        "lu_slogdet": backend.run(gl.lu_slogdet, A, pivots),
        "rcond": backend.run(gl.rcond, A),
    }
    if not backend.on_gpu:  # where each would be one more kernel to compile
        results |= {
            "lu_factor_ex without pivoting": backend.run(gl.lu_factor_ex, A, pivot=False),
            "lu_factor_ex, tall": backend.run(gl.lu_factor_ex, A[..., : n // 2]),
            "lu_factor_ex, wide": backend.run(gl.lu_factor_ex, A[..., : n // 2, :]),
            "solve_ex from the right": backend.run(gl.solve_ex, A, B.mT, left=False),
            "lu_solve, adjoint": backend.run(gl.lu_solve, A, pivots, B, adjoint=True, check_errors=False),
            "solve_triangular, lower": backend.run(gl.solve_triangular, A, B, upper=False, check_errors=False),
        }
    return {f"{name}[{at}]": part for name, result in results.items() for at, part in enumerate(parts(result))}

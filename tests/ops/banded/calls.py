"""One way to call both functions, wherever they run."""

import gpulinalg as gl
from tests.support.backends import BACKENDS, on
from tests.support.bands import diagonals

everywhere = on(
    among=[one for one in BACKENDS if one.strategy != "auto" and (not one.on_gpu or one.strategy == "fused")]
)
WIDE = (9, 8)  # for a warp or a block on a GPU


def solve(backend, l_and_u, ab, B, **options):
    if l_and_u == (1, 1):
        return backend.run(gl.solve_tridiagonal, *diagonals(ab), B, **options)
    return backend.run(gl.solve_banded, l_and_u, ab, B, **options)

"""Symbolic sizes, Dask and PyTorch."""

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import gpulinalg as gl
from gpulinalg.meta import Spec
from tests.support.bands import banded, diagonals, inside
from tests.support.matrices import gaussian


def dominant(l_and_u, batch, n, dtype):
    ab = banded(l_and_u, batch, n, dtype)
    ab[..., l_and_u[1], :] += 4 * np.sign(ab[..., l_and_u[1], :])
    return ab


def test_sizes_stay_symbolic():
    b, n, k = sympy.symbols("b n k", integer=True, positive=True)
    beside, d, B = Spec((b, n - 1), "f4"), Spec((n,), "f8"), Spec((n, k), "c8")
    assert gl.meta.solve_tridiagonal(beside, d, beside, B) == Spec((b, n, k), "c16")
    assert gl.meta.solve_banded([2, 1], Spec((b, 4, n), "f4"), d) == Spec((b, n), "f8")
    with pytest.raises(gl.ShapeError, match=r"du must have shape \(n - 1,\)"):
        gl.meta.solve_tridiagonal(beside, d, d, B)
    with pytest.raises(gl.ShapeError, match="ab must have shape"):
        gl.meta.solve_banded((2, 1), Spec((k, n), "f4"), B)


def test_a_system_past_the_32_bit_limit_is_refused_at_once():
    d = np.broadcast_to(1.0, 2**31)
    with pytest.raises(gl.ShapeError, match=r"2\*\*31"):
        gl.solve_tridiagonal(d[1:], d, d[1:], d)


def test_the_bandwidths_may_be_any_pair_of_integers_and_operands_promote():
    for l_and_u in ([1, 0], np.array([1, 0]), (np.int8(1), np.uint64(0))):
        assert gl.solve_banded(l_and_u, [[2, 4], [1, 0]], [2, 9]).tolist() == [1, 2]
    with pytest.raises(TypeError, match="pair of integers"):  # although it equals a plan's
        gl.solve_banded((1.0, 0.0), [[2, 4], [1, 0]], [2, 9])


def test_dask_names_a_failed_member_of_the_whole_array():
    da, gld = pytest.importorskip("dask.array"), pytest.importorskip("gpulinalg.dask")
    ab, B = banded((1, 2), (7,), 9, float), gaussian((3, 1, 9, 2), float)
    assert_allclose(gld.solve_banded((1, 2), da.from_array(ab, 2), B).compute(), gl.solve_banded((1, 2), ab, B))
    ab[5, :, 3] = 0
    dl, d, du = diagonals(ab[:, 1:])
    with pytest.raises(gl.SingularMatrixError, match=r"A\[5\] is singular: its pivot 4"):
        gld.solve_tridiagonal(da.from_array(dl, 2), d, da.from_array(du, 3), B).compute()


def test_gradients_under_compile_and_vmap_are_zero_in_the_corners():
    torch, glt = pytest.importorskip("torch"), pytest.importorskip("gpulinalg.torch")

    def program(ab, b):
        x = glt.solve_banded((1, 2), ab, b)
        return glt.solve_tridiagonal(ab[..., 3, :-1], ab[..., 2, :], du=ab[..., 1, 1:], B=x, vector=True).sum()

    torch.compiler.reset()
    compiled = torch.compile(program, fullgraph=True, dynamic=True, backend="aot_eager")
    ab, b = torch.from_numpy(dominant((1, 2), (5,), 7, float)).requires_grad_(), torch.ones(7, dtype=torch.float64)
    (expected,) = torch.autograd.grad(program(ab, b), ab)
    assert ((expected.numpy() != 0) == inside((1, 2), 7)).all()
    torch.testing.assert_close(torch.autograd.grad(compiled(ab, b), ab)[0], expected)
    torch.testing.assert_close(torch.vmap(torch.func.grad(program), (0, None))(ab, b), expected)
    torch.library.opcheck(torch.ops.gpulinalg.solve_banded, (ab.detach().nan_to_num(), b), {"l_and_u": (1, 2)})
    with pytest.raises(TypeError, match=r"solve_banded: \(l, u\) must be a pair"):
        glt.solve_banded(1, ab, b)

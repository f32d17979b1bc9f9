"""The gradients of QR and least squares, for the shapes and ranks that the generic tests do not reach."""

import numpy as np
import pytest

from tests.interop.systems import normal

torch = pytest.importorskip("torch")

import gpulinalg.torch as glt  # noqa: E402

pytestmark = [
    pytest.mark.parametrize("dtype", [np.float64, np.complex128]),
    pytest.mark.parametrize(("m", "n"), [(4, 3), (3, 5)]),
]


def assert_gradients(function, dtype, *shapes):
    torch.manual_seed(0)
    operands = [torch.tensor(normal(shape, dtype, seed), requires_grad=True) for seed, shape in enumerate(shapes)]
    assert torch.autograd.gradcheck(function, operands, fast_mode=True, check_forward_ad=True)


def test_complete_qr(m, n, dtype):
    if m > n:
        with pytest.raises(NotImplementedError, match='mode="reduced"'):
            glt.qr(torch.ones(m, n, requires_grad=True), "complete").R.sum().backward()
    else:
        assert_gradients(lambda A: glt.qr(A, "complete"), dtype, (2, m, n))


def test_changes_that_keep_a_low_rank(m, n, dtype):
    assert_gradients(lambda left, right: glt.pinv(left @ right, rtol=1e-9), dtype, (m, 2), (2, n))
    assert_gradients(lambda left, right, b: glt.lstsq(left @ right, b, rtol=1e-9), dtype, (m, 2), (2, n), (m,))


def test_the_gradient_of_pinv_overflows_only_if_it_does_not_fit(m, n, dtype):
    A, scale = torch.tensor(normal((m, n), dtype), requires_grad=True), 2.0**400
    wanted, found = (torch.autograd.grad(glt.pinv(A / by).real.sum(), A)[0] / by for by in (1, scale))
    torch.testing.assert_close(found, wanted)


def test_vmap_over_the_right_hand_sides_alone(m, n, dtype):
    A, B = (torch.tensor(normal(shape, dtype)) for shape in [(m, n), (6, m, 2)])
    torch.testing.assert_close(tuple(torch.vmap(lambda b: glt.lstsq(A, b))(B)), tuple(glt.lstsq(A, B)))

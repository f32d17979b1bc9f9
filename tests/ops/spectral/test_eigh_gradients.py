"""The gradients of `eigh` and `eigvalsh`."""

import numpy as np
import pytest

from tests.support.hermitian import hermitian
from tests.support.matrices import gaussian

torch = pytest.importorskip("torch")

import gpulinalg.torch as glt  # noqa: E402


def projectors(eigh, A, UPLO):
    """They do not depend on the vectors' phases."""
    values, V = eigh(A, UPLO)
    return values, V.unsqueeze(-2) * V.conj().unsqueeze(-3)


@pytest.mark.parametrize("UPLO", "LU")
def test_the_gradient_is_pytorchs(UPLO):
    A, weights = torch.from_numpy(gaussian((4, 4), np.complex128)).requires_grad_(), torch.arange(64.0).view(4, 4, 4)
    results = (projectors(eigh, A, UPLO) for eigh in (glt.eigh, torch.linalg.eigh))
    torch.testing.assert_close(*(torch.autograd.grad(w[0] + (P.imag * weights**2).sum(), A) for w, P in results))


def test_repeated_eigenvalues_have_a_gradient_if_the_vectors_are_not_used():
    A = torch.from_numpy(hermitian(np.diag([1.0, 1, 2]))).requires_grad_()
    for values in glt.eigh(A).eigenvalues, glt.eigvalsh(A):
        torch.testing.assert_close(torch.autograd.grad(values.square().sum(), A)[0], 2 * A)


def test_the_gradient_of_the_values_needs_no_strategy_that_serves_their_vectors():
    A = torch.diag(torch.arange(130.0)).requires_grad_()
    torch.testing.assert_close(torch.autograd.grad(glt.eigvalsh(A, strategy="fused").sum(), A)[0], torch.eye(130))


def test_vectors_of_repeated_values_give_nan_and_no_wrong_number():
    def logarithm(A):
        values, V = glt.eigh(A)
        return (V * values.log() @ V.mT)[0, 1]

    def identity(A):
        U, S, Vh = glt.svd(A)
        return (U * S @ Vh).sum()

    for function in logarithm, identity:
        assert torch.func.grad(function)(torch.eye(2))[0, 1].isnan()

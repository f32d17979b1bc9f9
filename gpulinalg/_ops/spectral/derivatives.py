"""The gradients of the family's functions."""

from gpulinalg._core.autograd import Gradient
from gpulinalg._ops.spectral import eigh_derivatives, svd_derivatives

GRADIENTS: dict[str, Gradient] = {**eigh_derivatives.GRADIENTS, **svd_derivatives.GRADIENTS}

"""The gradients of the family's functions."""

from gpulinalg._core.autograd import Gradient

GRADIENTS: dict[str, Gradient] = {}

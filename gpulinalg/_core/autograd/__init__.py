"""PyTorch's operators and their derivatives. Only `gpulinalg.torch` and the families' `derivatives` import this."""

from gpulinalg._core.autograd.derivative import Derivative
from gpulinalg._core.autograd.operators import OPERATORS, Operator, blank
from gpulinalg._core.autograd.tangents import ZERO, Tangent

__all__ = ["OPERATORS", "ZERO", "Derivative", "Operator", "Tangent", "blank"]

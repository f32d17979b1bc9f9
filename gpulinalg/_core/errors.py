"""The exceptions that gpulinalg raises."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class ShapeError(np.linalg.LinAlgError, ValueError):
    """An operand has too few axes, is not square, or does not fit another."""


class DTypeError(TypeError):
    """An operand's dtype cannot be served without losing something."""


class DeviceError(ValueError):
    """The operands lie on different devices, or a GPU was asked for where there is none."""


class StrategyError(ValueError):
    """The strategy is unknown, or cannot serve the call."""


class FailedMemberError(np.linalg.LinAlgError):
    """The values of a member cannot be served."""

    def __init__(self, message: str, info: NDArray[np.int32], index: tuple[int, ...]) -> None:
        super().__init__(message)
        self.info = info
        self.index = index

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.info, self.index), self.__dict__


class SingularMatrixError(FailedMemberError):
    """A member of the batch is singular, or has a zero pivot or diagonal element. A ``numpy.linalg.LinAlgError``.

    Attributes
    ----------
    info : numpy.ndarray
        int32, with the batch axes of the matrix: 0, or the 1-based position of the first zero pivot.
    index : tuple of int
        The first member that failed.
    """


class NotPositiveDefiniteError(FailedMemberError):
    """A member of the batch has no Cholesky factor. A ``numpy.linalg.LinAlgError``.

    Attributes
    ----------
    info : numpy.ndarray
        int32, with the batch axes of the matrix: 0, or the order of the first leading minor that is not positive.
    index : tuple of int
        The first member that failed.
    """

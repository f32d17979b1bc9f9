"""Turns a non-zero ``info`` into the error that names its cause."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from gpulinalg._core.errors import FailedMemberError
from gpulinalg._core.operation import Array, Operation


def reporting(
    error: type[FailedMemberError], cause: str, matrix: str = ""
) -> Callable[[Operation, Sequence[Array], Array], Exception]:
    """A routine's `failure`. `cause` follows the member's name, and has a place for its info.

    `matrix` names the matrix, if the first operand is only a part of it.
    """

    def failure(operation: Operation, operands: Sequence[Array], info: Array) -> Exception:
        info = on_host(info)
        index = first(info != 0)
        tally = f" ({np.count_nonzero(info)} of {info.size} members failed)" if info.size > 1 else ""
        member = indexed(matrix or operation.operands[0], index)
        return error(f"{operation.name}: {member} {cause.format(info[index])}{tally}; {operation.advice}.", info, index)

    return failure


def first(failed: NDArray[np.bool_]) -> tuple[int, ...]:
    return tuple(int(position) for position in np.unravel_index(np.argmax(failed), np.shape(failed)))


def indexed(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def on_host(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.get()

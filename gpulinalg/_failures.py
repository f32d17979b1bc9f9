"""Turns a non-zero ``info`` into the error that names its cause."""

from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from gpulinalg._errors import SingularMatrixError
from gpulinalg._operation import Array
from gpulinalg._problem import BAD_PIVOTS

_ADVICE = {
    "lu_factor": "lu_factor_ex reports this in info instead",
    "lu": "with pivot=True, any matrix can be factored",
    "solve": "solve_ex gives NaN for it instead, and reports it in info",
    "inv": "inv_ex gives NaN for it instead, and reports it in info",
}


def raise_failure(function: str, operands: dict[str, Array], info: Array) -> NoReturn:
    info = _on_host(info)
    if (info == BAD_PIVOTS).any():
        raise _bad_pivots(function, operands, info)
    raise singular_error(function, next(iter(operands)), info)


def singular_error(function: str, name: str, info: NDArray[np.int32]) -> SingularMatrixError:
    index = _first(info != 0)
    what = "diagonal element" if function == "solve_triangular" else "pivot"
    tally = f" ({np.count_nonzero(info)} of {info.size} members failed)" if info.size > 1 else ""
    advice = _ADVICE.get(function, "with check_errors=False, it gives NaN instead")
    message = (
        f"{function}: {_member(name, index)} is singular: its {what} {info[index]} is exactly zero{tally}; {advice}."
    )
    return SingularMatrixError(message, info, index)


def _bad_pivots(function: str, operands: dict[str, Array], info: NDArray[np.int32]) -> ValueError:
    index, m = _first(info == BAD_PIVOTS), operands["LU"].shape[-2]
    given = operands["pivots"]
    pivots = _on_host(np.broadcast_to(given, (*info.shape, given.shape[-1]))[index])
    least = np.arange(1, len(pivots) + 1)
    (position,) = _first((pivots < least) | (pivots > m))
    message = (
        f"{function}: {_member('pivots', (*index, position))} is {pivots[position]}, "
        f"but must be from {position + 1} to {m}, as pivots count from 1."
    )
    if ((pivots >= least - 1) & (pivots < m)).all():
        message += " These look 0-based, as SciPy's and CuPy's are: add 1."
    return ValueError(message)


def _first(failed: NDArray[np.bool_]) -> tuple[int, ...]:
    return tuple(int(position) for position in np.unravel_index(np.argmax(failed), np.shape(failed)))


def _member(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _on_host(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.get()

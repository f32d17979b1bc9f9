"""Refuses what `numpy.asarray` would strip of its meaning, or compute."""

import sys
from collections import deque
from typing import Any

import numpy as np

from gpulinalg._core.errors import DTypeError
from gpulinalg._core.foreign import library_of

_BARE = frozenset({bool, int, float, complex, np.ndarray, *np.sctypeDict.values()})


def refuse_lossy(who: str, value: Any) -> None:
    """Look at the value and all that it wraps. `who` names the function and the argument."""
    if type(value) in _BARE:
        return
    if isinstance(value, list | tuple | deque):
        if not _BARE.issuperset(map(type, value)):
            for item in value:
                refuse_lossy(who, item)
                if library := library_of(item):
                    library.borrow(who, item)
        return
    kind = type(value).__name__
    if _has_units(value):
        raise DTypeError(
            f"{who} has units ({kind}), which would be lost. Convert it to one unit, and pass the numbers."
        )
    if _data_attribute(value, "mask") is not None or hasattr(type(value), "get_mask") or _has_missing(value):
        raise DTypeError(f"{who} is masked ({kind}), and the mask would be lost. Fill in the missing values first.")
    for wrapped in _wrapped_by(value):
        refuse_lossy(who, wrapped)
    if hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None:  # xarray has the method always
        raise TypeError(f"{who} is a Dask array, which would be computed whole. Use gpulinalg.dask, or compute it.")
    if _data_attribute(value, "nnz") is not None:
        raise DTypeError(f"{who} is sparse, and only dense arrays are served. Pass its toarray().")


def _data_attribute(value: Any, name: str) -> Any:
    """Neither a method, such as pandas' ``mask``, nor what ``__getattr__`` makes of a column or of xarray's attrs."""
    if not (hasattr(type(value), name) or name in getattr(value, "__dict__", ())):
        return None
    attribute = getattr(value, name, None)
    return None if hasattr(attribute, "__self__") else attribute


def _has_units(value: Any) -> bool:
    return _data_attribute(value, "unit") is not None or _data_attribute(value, "units") is not None


def _has_missing(value: Any) -> bool:
    """These formats can always hold a mask, so only a value that is missing counts."""
    if _is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return not _is_a(value, "pandas.arrays", "NumpyExtensionArray") and bool(np.any(value.isna()))  # NaN is a value
    if hasattr(type(value), "null_count"):  # Arrow's, and Polars'
        count = value.null_count
        return bool(np.asarray(count() if callable(count) else count).any())
    return False


def _wrapped_by(value: Any) -> list[Any]:
    if _is_a(value, "xarray", "DataArray", "Variable"):
        return [value.data]
    if _is_a(value, "dask.array", "Array"):
        return [value._meta]
    if _is_a(value, "pandas", "DataFrame"):
        return [value.iloc[:, index] for index, dtype in enumerate(value.dtypes) if not isinstance(dtype, np.dtype)]
    if _is_a(value, "pandas", "Series", "Index") and not isinstance(value.dtype, np.dtype):
        return [value.array]
    return []


def _is_a(value: Any, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and any(isinstance(value, getattr(loaded, name, ())) for name in classes)

"""Crosses the operation table with dtypes and back ends."""

import contextlib
import functools
import weakref

import pytest

from tests.table import ROWS
from tests.table.row import Scope


def each_case(keep=lambda backend: True, dtypes=slice(None)):
    """A mark that runs a test for each `row`, `dtype` and `backend`."""
    cases = [
        pytest.param(row, dtype, backend, id=f"{row}-{dtype}-{backend}", marks=backend.marks)
        for row in ROWS
        for dtype in row.dtypes[dtypes]
        for backend in filter(keep, row.backends)
    ]
    return pytest.mark.parametrize(("row", "dtype", "backend"), cases, indirect=["backend"])


each_row = pytest.mark.parametrize("row", ROWS, ids=str)


@functools.lru_cache(maxsize=4)  # the back ends of one row and dtype run one after another
def samples_of(row, dtype, scope):
    samples = list(row.samples(dtype, scope))
    assert samples
    return samples


def served(row, dtype, backend, *, thorough):
    samples = samples_of(row, dtype, Scope(backend.device, thorough))
    return [sample for sample in samples if backend.serves(row.function, *sample.args, **sample.options)]


def check_once(row, sample, result, backend):
    """`row.check`, unless these very bits have passed it, as they often have under another strategy."""
    key = (
        backend.device,
        backend.pivots_like_lapack,
        *((part.shape, part.dtype, part.tobytes()) for part in parts(result)),
    )
    passed = _passed.setdefault(sample, set())
    if key not in passed:
        row.check(sample, result, backend)
        passed.add(key)


_passed = weakref.WeakKeyDictionary()


def parts(result):
    return tuple(result) if isinstance(result, tuple) else (result,)


def as_out(targets):
    return tuple(targets) if len(targets) > 1 else targets[0]


@contextlib.contextmanager
def naming(*what):
    """Say which turn of a loop failed."""
    try:
        yield
    except BaseException as error:
        error.add_note("while trying: " + "; ".join(getattr(item, "__name__", None) or str(item) for item in what))
        raise

"""Keeps the threads of SciPy's OpenBLAS from multiplying with ours.

Its thread count is one setting for the whole process. Calls that overlap get the lowest limit among them, and the
last one out restores the setting.
"""

import ctypes
import mmap
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scipy.linalg import cython_lapack

from gpulinalg._strategy.cpu import MAX_LIBRARY_THREADS

_BYTES_PER_CALLER = 48 << 20  # OpenBLAS's 32 MB, and the thread's stack and working set


def _find(name: str) -> Any:
    """SciPy's wheels prefix the names. Other BLAS libraries have neither, and nest their threads themselves."""
    library = ctypes.PyDLL(cython_lapack.__file__)
    return getattr(library, f"scipy_{name}", None) or getattr(library, name, lambda *_: 1)


_get, _set = _find("openblas_get_num_threads"), _find("openblas_set_num_threads")


class _Calls:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # a signal handler may call us while its thread holds it
        self.seats = threading.Semaphore(MAX_LIBRARY_THREADS)
        self.limits: dict[object, int] = {}
        self.setting: int | None = None  # the user's, while it is replaced

    def apply(self) -> None:
        # Set even an unchanged value: without that, OpenBLAS 0.3.30 can hang after a fork.
        if self.setting is None:
            self.setting = _get()
        _set(min([self.setting, *self.limits.values()]))
        if not self.limits:
            self.setting = None


_calls = _Calls()


def _require_buffers(callers: int) -> None:
    """Each caller maps a buffer, and under a memory cap OpenBLAS retries that for ever."""
    try:
        mmap.mmap(-1, callers * _BYTES_PER_CALLER, mmap.MAP_PRIVATE).close()
    except OSError:
        raise MemoryError(f"no room for the buffers that BLAS needs on {callers} threads") from None


@contextmanager
def at_most(limit: int, callers: int = 1) -> Iterator[None]:
    """Hold BLAS to `limit` threads of its own, while `callers` threads of ours call it."""
    _require_buffers(callers)
    calls, token = _calls, object()
    with calls.seats:
        try:
            with calls.lock:
                calls.limits[token] = limit
                calls.apply()
            yield
        finally:
            with calls.lock:
                calls.limits.pop(token, None)
                calls.apply()


def _forget_other_threads() -> None:
    global _calls
    if _calls.setting is not None:
        _set(_calls.setting)
    _calls = _Calls()


os.register_at_fork(after_in_child=_forget_other_threads)

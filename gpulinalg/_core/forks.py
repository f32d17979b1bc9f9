"""Makes a fork wait for the threads that are importing on first use, or are inside BLAS."""

# SciPy imports these two, whose hooks lock around a fork. Hooks run in the reverse order of their registration, so
# this way a fork waits for that import before it takes their locks, and no hook is added halfway through it.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def importing() -> Iterator[None]:
    """Surrounds every import on first use. A child forked in the middle of one would wait for its end for ever."""
    with _lock:
        try:
            yield
        except ImportError as error:
            if "failed to map segment" in str(error) or "cannot allocate memory" in str(error).lower():
                raise MemoryError(f"no room to load {error.name}") from error
            raise


def guard(close: Callable[[], None], in_parent: Callable[[], None], in_child: Callable[[], None]) -> None:
    """Run these around every fork. The lock comes first, so that only one fork at a time has BLAS closed."""
    if sys.platform == "win32":  # which has no fork
        return
    os.register_at_fork(before=close, after_in_parent=in_parent, after_in_child=in_child)
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

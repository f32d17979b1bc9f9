"""Loads SciPy's BLAS on first use, and has threadpoolctl say which library it is."""

import ctypes
import functools
import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType

from threadpoolctl import LibController, ThreadpoolController

from gpulinalg._core import devices
from gpulinalg._core.forks import importing
from gpulinalg._cpu import blas_threads, pool, threads

_SCIPY_BYTES = 128 << 20  # `scipy.linalg`'s libraries, and the arena that malloc may map for a worker just started
_WHEEL_BUFFER_BYTES, _DEFAULT_BUFFER_BYTES = 32 << 20, 128 << 20  # OpenBLAS's, for each thread
_MOST_WHEEL_THREADS = 64
_WHEEL_FOLDER = "scipy.libs"


@functools.cache
def load() -> None:
    """Call this before importing anything that links to SciPy."""
    with importing():
        _attach()


@functools.cache
def link(kernels: ModuleType) -> None:
    """Show a family's extension where the routines lie."""
    load()
    kernels.link(devices.load("scipy.linalg.cython_blas").__pyx_capi__ | _lapack_routines())


def _lapack_routines() -> dict[str, object]:
    routines = devices.load("scipy.linalg.cython_lapack").__pyx_capi__
    if '"void (int *, int *,' not in repr(routines["dgetrf"]):
        raise ImportError("gpulinalg needs a SciPy whose LAPACK counts in 32 bits, as its wheels do")
    return routines


def _attach() -> None:
    if "scipy.linalg" not in sys.modules:
        blas_threads.require_room(_SCIPY_BYTES, _threads_at_import(), _WHEEL_BUFFER_BYTES)
        # On Python 3.14, this import overflows a thread's stack of 128 KB.
        pool.call_on_deep_stack(lambda: importlib.import_module("scipy.linalg"))
    from scipy.linalg import cython_blas

    linked = ctypes.CDLL(cython_blas.__file__)
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        for getter in library.check_symbols:
            # NumPy may have a BLAS of its own.
            if re.search("get_(num|max)_threads", getter, re.IGNORECASE) and _is_shared(getter, library, linked):
                blas_threads.attach(_controls(library, getter))
                return


def _threads_at_import() -> int:
    """A wheel's OpenBLAS starts these as it loads, and waits for ever for their buffers."""
    scipy = importlib.util.find_spec("scipy")
    if not (scipy and scipy.origin and Path(scipy.origin).parent.with_name(_WHEEL_FOLDER).is_dir()):
        return 0
    asked = threads.asked_for("OPENBLAS_NUM_THREADS") or threads.asked_for("OMP_NUM_THREADS") or _MOST_WHEEL_THREADS
    return min(asked, threads.allowed_cpus(), _MOST_WHEEL_THREADS)


def _controls(library: LibController, getter: str) -> dict[str, int]:
    """The C functions behind the controller, since threads without the GIL need them too.

    Its own setter would also take microseconds, and from threadpoolctl 3.8 obeys only the first thread that used it.
    """
    openblas, mkl = library.internal_api == "openblas", library.internal_api == "mkl"
    openmp = openblas and library.threading_layer == "openmp"
    getter = "omp_get_max_threads" if openmp else getter
    setter = "MKL_Set_Num_Threads_Local" if mkl else re.sub("get_(num|max)", "set_num", getter)
    small_buffers = not openblas or Path(library.filepath).parent.name == _WHEEL_FOLDER
    return {
        "get_threads": _address(library.dynlib, getter),
        "set_threads": _address(library.dynlib, setter),
        "per_thread": mkl or openmp,
        "returns_previous": mkl,
        "spares_small_products": openblas,
        "take_buffer": _address(library.dynlib, "blas_memory_alloc"),
        "release_buffer": _address(library.dynlib, "blas_memory_free"),
        "buffer_bytes": _WHEEL_BUFFER_BYTES if small_buffers else _DEFAULT_BUFFER_BYTES,
    }


def _is_shared(symbol: str, library: LibController, linked: ctypes.CDLL) -> bool:
    if sys.platform == "win32":  # where a library does not pass on the symbols of those that it links to
        return Path(library.filepath).parent.name == _WHEEL_FOLDER
    return 0 != _address(linked, symbol) == _address(library.dynlib, symbol)


def _address(library: ctypes.CDLL, symbol: str) -> int:
    return ctypes.cast(getattr(library, symbol, 0), ctypes.c_void_p).value or 0

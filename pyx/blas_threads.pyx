"""Keeps the threads of SciPy's OpenBLAS from multiplying with ours, and forks from catching it at work.

Its thread count is one setting for the whole process. Calls that overlap get the lowest limit among them, and the
last one out restores the setting. The GIL guards the counts: no Python code runs between their steps.
"""

from posix.dlfcn cimport RTLD_LAZY, dlopen, dlsym
from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap
from posix.resource cimport RLIM_INFINITY, RLIMIT_AS, RLIMIT_DATA, getrlimit, rlim_t, rlimit
from posix.unistd cimport usleep

import os

from scipy.linalg import cython_lapack

from gpulinalg._strategy.cpu import MAX_LIBRARY_THREADS

include "threading.pxi"

cdef Py_ssize_t CLOSED = 1 << 20
cdef size_t BYTES_PER_CALLER = 48 << 20  # OpenBLAS's buffer of 32 MB, and the thread's stack and working set
cdef int MAX_CALLS = MAX_LIBRARY_THREADS


cdef void* find(bytes name):
    """SciPy's wheels prefix the names. Other BLAS libraries have neither, and nest their threads themselves."""
    path, prefixed = os.fsencode(cython_lapack.__file__), b"scipy_" + name
    cdef void* library = dlopen(path, RTLD_LAZY)
    cdef void* symbol = dlsym(library, prefixed)
    return symbol if symbol != NULL else dlsym(library, name)


ctypedef int (*Getter)() noexcept nogil
ctypedef void (*Setter)(int) noexcept nogil
cdef Getter get_threads = <Getter>find(b"openblas_get_num_threads")
cdef Setter set_threads = <Setter>find(b"openblas_set_num_threads")

cdef Py_ssize_t occupancy = 0  # the threads inside BLAS, less CLOSED for each fork that is under way
cdef int calls = 0
cdef int setting  # the user's, while there are calls


cdef class Limited:
    """Runs a kernel that calls BLAS from `callers` threads, and lets BLAS use `limit` threads of its own."""

    cdef object kernel
    cdef int limit, callers

    def __init__(self, kernel, int limit, int callers):
        self.kernel, self.limit, self.callers = kernel, limit, callers

    def __call__(self, *arrays):
        global calls, setting
        if set_threads == NULL:
            return self.kernel(*arrays)
        while calls >= MAX_CALLS:
            with nogil:
                usleep(200)
        require_buffers(self.callers)
        if calls == 0:
            setting = get_threads()
        calls += 1
        # Set even an unchanged value: without that, OpenBLAS 0.3.30 can hang after a fork.
        set_threads(min(get_threads(), self.limit))
        try:
            return self.kernel(*arrays)
        finally:
            leave(1)


cdef void leave(int count) noexcept:
    global calls
    if 0 < calls <= count:
        set_threads(setting)
    calls = max(calls - count, 0)


cdef require_buffers(int callers):
    """Each caller maps a buffer, and under a memory cap OpenBLAS retries that for ever."""
    cdef size_t size = callers * BYTES_PER_CALLER
    cdef rlimit address_space, data
    getrlimit(RLIMIT_AS, &address_space)
    getrlimit(RLIMIT_DATA, &data)
    if address_space.rlim_cur == <rlim_t>RLIM_INFINITY and data.rlim_cur == <rlim_t>RLIM_INFINITY:
        return
    cdef void* room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    if room == MAP_FAILED:
        raise MemoryError(f"no room for the buffers that BLAS needs on {callers} threads")
    munmap(room, size)


cdef void enter_blas() noexcept nogil:
    while fetch_add(&occupancy, 1) < 0:
        fetch_add(&occupancy, -1)
        usleep(200)


cdef void leave_blas() noexcept nogil:
    fetch_add(&occupancy, -1)


cdef void close_blas() noexcept nogil:
    fetch_add(&occupancy, -CLOSED)
    while load_acquire(&occupancy) % CLOSED:
        usleep(50)


def _close_for_fork():
    """OpenBLAS stops its threads at a fork, whatever they are doing, and the child inherits its locks as they are."""
    with nogil:
        close_blas()


def _reopen_in_parent():
    if calls:
        set_threads(get_threads())
    fetch_add(&occupancy, CLOSED)


def _reopen_in_child():
    global occupancy
    occupancy = 0
    leave(calls)


Py_AtExit(close_blas)  # BLAS frees its buffers at exit. This runs after all of Python's exit handlers.
os.register_at_fork(before=_close_for_fork, after_in_parent=_reopen_in_parent, after_in_child=_reopen_in_child)

"""Keeps the threads of SciPy's BLAS from multiplying with ours, and forks and exits from catching it at work.

Calls that overlap get the lowest limit among them. Where the thread count is one setting for the whole process, the
last one out restores it; where each thread has its own, it is changed around each use. A critical section guards the
counts, which is the GIL where Python has one: no Python code runs between their steps.
"""

cimport cython
from libc.stdint cimport int64_t, uintptr_t

from pyx.runtime.threading cimport *

cdef enum:
    CLOSED = 1 << 20
    MOST_CALLS = 32  # OpenBLAS has buffers for 64 callers, and one call may bring as many threads again

MAX_CALLS = MOST_CALLS

ctypedef int (*Getter)() noexcept nogil
ctypedef int (*Setter)(int64_t) noexcept nogil  # BLIS takes 64 bits

cdef struct Controls:
    uintptr_t get_threads, set_threads  # 0 for a library that threadpoolctl does not know
    bint per_thread, returns_previous
    bint spares_small_products  # it gives them no threads anyway
    uintptr_t take_buffer, release_buffer  # OpenBLAS's
    size_t buffer_bytes

cdef Controls blas
cdef object guard = object()
cdef Py_ssize_t occupancy = 0  # the threads inside BLAS, less CLOSED for each fork that is under way
cdef int calls = 0, all_callers = 0
cdef int limiting = 0  # the calls that have set a limit
cdef Py_ssize_t lowest = 1  # their limit, where each thread has a setting
cdef int setting  # the user's for the process, while there are such calls

cdef extern from *:
    "static __thread int own_setting, own_forks;"
    int own_setting  # the user's for this thread, while it is inside BLAS
    int own_forks  # that this thread has under way

include "blas_memory.pxi"


def attach(Controls controls):
    global blas
    with cython.critical_section(guard):
        blas = controls
        map_buffers(1, 1)


cdef inline int get_threads() noexcept nogil:
    return (<Getter>blas.get_threads)()


cdef inline int set_threads(int64_t count) noexcept nogil:
    return (<Setter>blas.set_threads)(count)


cdef class Limited:
    """Runs a kernel that calls BLAS from `callers` threads, and lets BLAS use `limit` threads of its own.

    A limit of 0 means 1, for products so small that OpenBLAS need not be told.
    """

    cdef object kernel
    cdef int limit, callers

    def __init__(self, kernel, int limit, int callers):
        self.kernel, self.limit, self.callers = kernel, limit, callers

    def __call__(self, *arrays):
        if not own_forks:
            return self.run(arrays)
        # A signal handler has interrupted this thread's fork, which cannot go on until we return.
        reopen_in_parent()
        try:
            return self(*arrays)
        finally:
            close_for_fork()

    cdef run(self, tuple arrays):
        cdef bint limits = blas.set_threads and (self.limit or blas.per_thread or not blas.spares_small_products)
        with cython.critical_section(guard):
            self.enter(limits)
        try:
            return self.kernel(*arrays)
        finally:
            with cython.critical_section(guard):
                leave(1, self.callers, limits)

    cdef enter(self, bint limits):
        global calls, all_callers
        while calls >= MOST_CALLS:
            with nogil:
                usleep(200)
        if all_callers + self.callers > 1 or self.limit > 1:  # the first buffer is always there
            prepare_memory(all_callers + self.callers, self.limit)
        if limits:
            prepare_restart()
            lower_limit(max(self.limit, 1))
        calls, all_callers = calls + 1, all_callers + self.callers


cdef void lower_limit(int limit) noexcept:
    global limiting, setting
    if blas.per_thread:
        limit = min(limit, get_threads()) if limit > 1 else 1
        store_release(&lowest, min(lowest, limit) if limiting else limit)
    else:
        if not limiting:
            setting = get_threads()
        # Set even an unchanged value: without that, OpenBLAS 0.3.30 can hang after a fork.
        set_threads(min(get_threads(), limit))
    limiting += 1


cdef void leave(int count, int callers, int limits) noexcept:
    """The counts stop at 0, because a fork inside a call has already cleared them in the child."""
    global calls, all_callers, limiting
    if 0 < limiting <= limits and not blas.per_thread:
        set_threads(setting)
    calls, all_callers, limiting = max(calls - count, 0), max(all_callers - callers, 0), max(limiting - limits, 0)


cdef void enter_blas() noexcept nogil:
    global own_setting
    while fetch_add(&occupancy, 1) < 0:
        fetch_add(&occupancy, -1)
        usleep(200)
    if blas.returns_previous:
        own_setting = set_threads(load_acquire(&lowest))
    elif blas.per_thread:
        own_setting = get_threads()
        set_threads(load_acquire(&lowest))


cdef void leave_blas() noexcept nogil:
    if blas.per_thread:
        set_threads(own_setting)
    fetch_add(&occupancy, -1)


cdef void close_blas() noexcept nogil:
    fetch_add(&occupancy, -CLOSED)
    while load_acquire(&occupancy) % CLOSED:
        usleep(50)


def close_for_fork():
    """OpenBLAS stops its threads at a fork, whatever they are doing, and the child inherits its locks as they are."""
    global own_forks, forked
    with cython.critical_section(guard):
        own_forks, forked = own_forks + 1, True
    with nogil:
        close_blas()


def reopen_in_parent():
    global own_forks
    with cython.critical_section(guard):
        if limiting and not blas.per_thread:
            set_threads(get_threads())
    own_forks -= 1
    fetch_add(&occupancy, CLOSED)


cdef void reopen_in_child() noexcept nogil:
    """Before any Python code runs there, because that may be a signal handler."""
    global occupancy, own_forks
    occupancy = own_forks = 0


def restore_in_child():
    global guard
    guard = object()  # the old one may have been handed to a thread that is gone
    leave(calls, all_callers, limiting)


pthread_atfork(NULL, NULL, reopen_in_child)
Py_AtExit(close_blas)  # BLAS frees its buffers at exit. This runs after all of Python's exit handlers.

"""Keeps the last call's working memory. Fresh pages would cost more than factoring one matrix of middle size."""

cimport cython
cimport numpy as cnp

cnp.import_array()

cdef enum:
    MOST_KEPT_BYTES = 16 << 20

cdef cnp.ndarray kept = None
cdef object guard = object()  # of `kept`, where Python has no GIL


cdef cnp.ndarray take_scratch(cnp.npy_intp size):
    global kept
    size += 64
    with cython.critical_section(guard):
        if kept is not None and size <= cnp.PyArray_DIM(kept, 0):
            scratch, kept = kept, None
            return scratch
    return cnp.PyArray_EMPTY(1, &size, cnp.NPY_BYTE, 0)  # NumPy asks for huge pages, and raises MemoryError


cdef void keep_scratch(cnp.ndarray scratch, int threads) noexcept:
    global kept
    if cnp.PyArray_DIM(scratch, 0) <= MOST_KEPT_BYTES + threads * <Py_ssize_t>GAP_BYTES:
        with cython.critical_section(guard):
            kept = scratch

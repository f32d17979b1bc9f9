"""Batched outer products, for gradients. PyTorch's broadcasting loops are slow on axes this short."""

cimport numpy as cnp

from pyx.runtime.pool cimport run

cnp.import_array()

ctypedef float complex complex64
ctypedef double complex complex128

ctypedef fused scalar:
    float
    double
    complex64
    complex128

cdef enum:
    LEAST_CHUNK_ELEMENTS = 1 << 16

cdef struct OuterProducts:
    int dtype
    void* u
    void* v
    void* out
    Py_ssize_t batch, m, n, lowest, highest, chunk


def outer(cnp.ndarray u, cnp.ndarray v, cnp.ndarray out, Py_ssize_t lowest, Py_ssize_t highest, int threads):
    """out[..., i, j] = u[..., i] * v[..., j] on the diagonals j - i from `lowest` to `highest`, and 0 elsewhere.

    The three are in C order, with one dtype and one batch shape.
    """
    cdef OuterProducts p
    if not cnp.PyArray_SIZE(out):
        return
    p.dtype, p.u, p.v, p.out = cnp.PyArray_TYPE(out), cnp.PyArray_DATA(u), cnp.PyArray_DATA(v), cnp.PyArray_DATA(out)
    p.m, p.n, p.lowest, p.highest = out.shape[out.ndim - 2], out.shape[out.ndim - 1], lowest, highest
    p.batch = cnp.PyArray_SIZE(out) // (p.m * p.n)
    p.chunk = max(LEAST_CHUNK_ELEMENTS // (p.m * p.n), p.batch // (8 * threads), 1)
    run(fill_chunk, &p, (p.batch + p.chunk - 1) // p.chunk, threads)


cdef void fill_chunk(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef OuterProducts p = (<OuterProducts*>context)[0]
    if p.dtype == cnp.NPY_FLOAT32:
        fill_as(p, item, <float*>p.out)
    elif p.dtype == cnp.NPY_FLOAT64:
        fill_as(p, item, <double*>p.out)
    elif p.dtype == cnp.NPY_COMPLEX64:
        fill_as(p, item, <complex64*>p.out)
    else:
        fill_as(p, item, <complex128*>p.out)


cdef void fill_as(OuterProducts p, Py_ssize_t item, scalar* out) noexcept nogil:
    cdef Py_ssize_t member, i, j
    cdef scalar factor, zero = 0
    cdef scalar* row
    cdef scalar* v
    for member in range(item * p.chunk, min((item + 1) * p.chunk, p.batch)):
        v = <scalar*>p.v + member * p.n
        for i in range(p.m):
            factor, row = (<scalar*>p.u)[member * p.m + i], out + (member * p.m + i) * p.n
            for j in range(p.n):
                row[j] = factor * v[j] if p.lowest <= j - i <= p.highest else zero

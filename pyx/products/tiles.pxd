# What the kernels of multiply.pyx work on.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

ctypedef signed char truth  # a type of its own, to tell booleans from uint8

ctypedef fused inexact:
    float
    double
    float complex
    double complex

# Signed integers wrap to the same bits as unsigned ones.
ctypedef fused element:
    truth
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    float complex
    double complex

cdef struct Tile:
    # A part of the result, and the parts of the operands that it needs.
    char* left
    char* right
    char* out
    Py_ssize_t rows, columns
    bint adds  # to what `out` holds

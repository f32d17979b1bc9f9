# The dtypes that multiply.pyx is written for.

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

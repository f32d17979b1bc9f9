"""Asks the CPU which of our builds it can run."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define HAS_AVX512 (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") \
                        && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    #else
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    """
    const bint HAS_AVX2, HAS_AVX512


def supported():
    """The instruction sets that this machine has, from the lowest."""
    return ("baseline", "avx2", "avx512")[: 1 + HAS_AVX2 + (HAS_AVX2 and HAS_AVX512)]

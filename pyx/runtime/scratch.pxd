cimport numpy as cnp

cdef enum:
    # Unused, between the scratch of two threads. A core's prefetcher runs far past a strided walk, and would keep
    # taking its neighbour's lines away. That can halve the speed where the two share no cache.
    GAP_BYTES = 256 << 10

# Take memory for one call, of which `aligned` gives `size` bytes, and offer it to the next call afterwards.
cdef cnp.ndarray take_scratch(cnp.npy_intp size)
cdef void keep_scratch(cnp.ndarray scratch, int threads) noexcept


cdef inline char* aligned(cnp.ndarray scratch) noexcept:
    return cnp.PyArray_BYTES(scratch) + (-<size_t>cnp.PyArray_BYTES(scratch) & 63)

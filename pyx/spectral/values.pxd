# Eigenvalues and singular values, which are real whatever the dtype.

from pyx.simd.transposes cimport Lines, move_contiguous
from pyx.simd.vector cimport QUAD, REAL_BYTES, VECTOR_BYTES, lane, loose_real, plane
from pyx.simd.views cimport View


cdef inline void store_values(const Lines* lines, Py_ssize_t step, Py_ssize_t n, plane* values) noexcept nogil:
    cdef Py_ssize_t member, i
    if step == REAL_BYTES and n >= QUAD:
        move_contiguous(True, lines, lines.base, n, 1, View(<char*>values, VECTOR_BYTES, 0, 0))
        return
    for member in range(lines.count):
        for i in range(n):
            (<loose_real*>(lines.base + lines.offsets[member] + i * step))[0] = lane(values[i], member)

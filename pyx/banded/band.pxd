# Where a call's diagonals lie. The arrays are d, dl, du and B, or else ab, transposed, and B; then X and the info.

from pyx.runtime.call cimport Call

cdef struct Band:
    # A job's body.
    Py_ssize_t lower, upper  # the diagonals that lie within the matrix
    Py_ssize_t main  # the row of ab that holds the main diagonal, or -1 for d, dl and du
    Py_ssize_t groups  # the vectors of systems, or of right-hand sides, that take each step in turn
    Py_ssize_t tile  # the rows that are loaded at a time

cdef struct Diagonal:
    # Its element in row i of the matrix, for `first <= i < stop`, lies `offset + i * rows[array]` bytes into a member.
    int array
    Py_ssize_t offset, first, stop


cdef inline const Band* band_of(const Call* call) noexcept nogil:
    return <const Band*>call.body


cdef inline Py_ssize_t width_of(const Band* band) noexcept nogil:
    return band.lower + band.upper + 1


cdef inline Diagonal diagonal(const Call* call, Py_ssize_t k) noexcept nogil:
    """That of the elements (i, i + k)."""
    cdef Diagonal found = Diagonal(0, 0, max(-k, 0), call.layout.m - max(k, 0))
    if band_of(call).main >= 0:
        found.offset = (band_of(call).main - k) * call.layout.cols[0] + k * call.layout.rows[0]
    elif k < 0:
        found.array, found.offset = 1, -call.layout.rows[1]
    elif k > 0:
        found.array = 2
    return found

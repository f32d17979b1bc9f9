cdef enum:
    PIVOTS = 1  # their place among the arrays
    BAD_PIVOTS = -1  # the info of a member with one that is out of range

cdef void check_pivots(void* context, Py_ssize_t item, int worker) noexcept nogil

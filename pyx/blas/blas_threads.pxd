# Around every call of BLAS or LAPACK. A fork waits until no thread is between the two.
cdef void enter_blas() noexcept nogil
cdef void leave_blas() noexcept nogil

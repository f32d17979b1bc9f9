# Fetches the next matrices a little at a time, while the present ones keep the core busy and the memory idle.

cdef struct Readahead:
    const char* next
    const char* stop
    Py_ssize_t step  # bytes each time


cdef inline void read_ahead(Readahead* ahead) noexcept nogil:
    cdef const char* address = ahead.next
    cdef const char* stop = min(address + ahead.step, ahead.stop)
    while address < stop:
        prefetch(address)
        address += 64
    ahead.next = address

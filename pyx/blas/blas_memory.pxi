# Each thread inside OpenBLAS needs a buffer, and under a memory cap it retries mapping one for ever. Once mapped, a
# buffer stays for later callers. So they are mapped here beforehand, where a failure can be raised.

cdef extern from *:
    """
    #ifdef _WIN32
    #define is_capped() 0
    #define can_map(size) 1
    #else
    #include <sys/mman.h>
    #include <sys/resource.h>
    static int has_cap(int kind) { struct rlimit cap; return !getrlimit(kind, &cap) && cap.rlim_cur != RLIM_INFINITY; }
    #define is_capped() (has_cap(RLIMIT_AS) || has_cap(RLIMIT_DATA))
    static int can_map(size_t size) {
        void* room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        return room != MAP_FAILED && !munmap(room, size);
    }
    #endif
    """
    bint is_capped()
    bint can_map(size_t size)

cdef enum:
    STACK_BYTES = 12 << 20  # a thread's usual 8 MB, and some to spare
    MOST_BUFFERS = 64

ctypedef void* (*TakeBuffer)(int) noexcept nogil
ctypedef void (*ReleaseBuffer)(void*) noexcept nogil

cdef int ready_callers = 0, ready_limit = 0  # the most that buffers have been mapped for
cdef bint forked = False  # since the thread count was last set


cpdef require_room(size_t size, int threads, size_t buffer_bytes):
    """Raise `MemoryError` unless a cap leaves that many bytes, and a buffer and a stack for each thread."""
    size += threads * (buffer_bytes + STACK_BYTES)
    if is_capped() and not can_map(size):
        raise MemoryError(f"the process's memory limit leaves less than the {size >> 20} MB that BLAS needs")


cdef prepare_memory(int callers, int limit):
    if is_capped():
        map_buffers(callers, min(limit, get_threads()) if blas.get_threads else limit)


cdef map_buffers(int callers, int limit):
    """BLAS's own threads keep the buffers that they take, so only the callers' are known to be free."""
    global ready_callers, ready_limit
    cdef void* buffers[MOST_BUFFERS]
    cdef int count, index
    if callers <= ready_callers and limit <= ready_limit:
        return
    callers, limit = max(callers, ready_callers), max(limit, ready_limit)
    count = min(callers + limit - 1, <int>MOST_BUFFERS)
    require_room(0, max(count - ready_callers, 0), blas.buffer_bytes)
    if blas.take_buffer and blas.release_buffer:
        for index in range(count):
            buffers[index] = (<TakeBuffer>blas.take_buffer)(0)
        for index in range(count):
            (<ReleaseBuffer>blas.release_buffer)(buffers[index])
        ready_callers, ready_limit = callers, limit


cdef prepare_restart():
    """OpenBLAS stops its threads at a fork. Setting their count starts them again, and it exits if it cannot."""
    global forked
    if forked:
        require_room(0, max(get_threads() - 1, 0), 0)
        forked = False

from libc.stdint cimport int64_t

ctypedef void (*Work)(void* context, Py_ssize_t item, int worker) noexcept nogil

cdef struct Team:
    # The threads of one call.
    int threads
    bint interruptible  # only the main thread handles signals
    bint has_workers  # at this moment
    Py_ssize_t stopped
    int64_t next_poll

cdef struct Progress:
    # A count on a cache line of its own.
    char before[64]
    Py_ssize_t count
    char after[64]

cdef struct Launch:
    Team* team
    Work work
    void* context
    Py_ssize_t items
    Py_ssize_t shares  # 1 if the items must start in order

# Call `work` for each item, without the GIL, on up to `threads` threads, with the default floating-point modes.
# `worker` is below `threads`, and 0 for the caller. Ctrl-C is answered between items. With `team`, the items run
# in turn and each may use the threads itself, through `share`.
cdef int run(Work work, void* context, Py_ssize_t items, int threads, Team* team=*, bint deep_stack=*) except -1

# From inside an item: divide more items among the team, or run them here if it is null. Once the call is
# `interrupted`, no more of them start.
cdef void share(Team* team, Work work, void* context, Py_ssize_t items) noexcept nogil

# From inside an item, on any thread, but not between `enter_blas` and `leave_blas`: answer signals, and say whether
# the call has been stopped. It then stays stopped, and its results are discarded.
cdef bint interrupted() noexcept nogil

# The items of `share` start in order, so one may wait for a count that earlier ones publish. Returns the count,
# or `amount` if the call is interrupted first.
cdef void publish(Progress* progress, Py_ssize_t amount) noexcept nogil
cdef Py_ssize_t wait_for(Progress* progress, Py_ssize_t amount) noexcept nogil

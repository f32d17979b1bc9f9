# The driver for one matrix at a time, of any size.
# Uses: rhs.pxi

from pyx.core.loops cimport Layout, offset_of
from pyx.drivers.body cimport Body, Member, large_arrays, view_of
from pyx.drivers.readahead cimport plan_readahead, read_ahead, restart_readahead
from pyx.runtime.call cimport Call
from pyx.simd.numbers cimport ITEM_BYTES
from pyx.simd.vector cimport loose_int
from pyx.simd.views cimport column_major, padded, work_array


cdef inline char* claim(char** cursor, Py_ssize_t size) noexcept nogil:
    cursor[0] += (size + 63) // 64 * 64
    return cursor[0] - (size + 63) // 64 * 64


cdef Py_ssize_t lay_out_scratch(Member* member, const Call* call, char* start) noexcept nogil:
    """Return the bytes that it takes, apart from the right-hand sides."""
    cdef const Body* body = <Body*>call.body
    cdef Py_ssize_t m = call.layout.m, n = call.layout.n
    cdef char* cursor = start
    member.work = work_array(start, n)
    claim(&cursor, body.copies * padded(m) * member.work.row)
    member.library = column_major(claim(&cursor, call.by_lapack * m * n * ITEM_BYTES), m)
    member.extra = claim(&cursor, 0 if body.extra_bytes == NULL else body.extra_bytes(call))
    member.rhs = cursor
    return cursor - start


cdef void drive_members(Call* call) noexcept nogil:
    cdef Member member
    call.check, call.work, call.team_bytes = (<Body*>call.body).check, run_members, rhs_bytes(call)
    call.scratch_bytes = lay_out_scratch(&member, call, NULL) + call.team_bytes


cdef void run_members(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Call* call = <Call*>context
    cdef const Body* body = <Body*>call.body
    cdef const Layout* layout = &call.layout
    cdef Py_ssize_t first = item * call.chunk, stop = min(first + call.chunk, layout.members.count), index
    cdef int array, stream
    cdef Member member
    member.call = call
    lay_out_scratch(&member, call, call.scratch + worker * call.scratch_bytes)
    plan_readahead(&member.ahead, layout, large_arrays(call), 1, min(layout.m, layout.n) if body.factors else 1)
    for index in range(first, stop):
        for array in range(call.roles.count):
            member.data[array] = call.data[array] + offset_of(&layout.members, array, index)
        for stream in range(member.ahead.streams):
            restart_readahead(&member.ahead, stream, member.data[member.ahead.arrays[stream]])
        if call.rhs >= 0 and not (body.factors or call.streaming):
            read_ahead(&member.ahead)
        member.factors, member.by_lapack, member.info = view_of(&member, 0), False, 0
        body.member(&member)
        if call.info >= 0:
            (<loose_int*>member.data[call.info])[0] = member.info
            if member.info:
                call.failed = True

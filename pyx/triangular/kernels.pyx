# Built for each dtype and instruction set.
"""Substitution, and the body of `solve_triangular`."""

from libc.math cimport INFINITY

from pyx.blas.routines cimport is_tame
from pyx.core.loops cimport Layout
from pyx.drivers.body cimport Group, Member, lane_ld
from pyx.drivers.drivers cimport copy_band
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport Team
from pyx.simd.blocks cimport load_run
from pyx.simd.lanes cimport first_zero_lanes
from pyx.simd.numbers cimport everywhere, magnitude
from pyx.simd.vector cimport choose, equal, greater, plane, splat, vec
from pyx.simd.views cimport View, element, first_zero, is_finite, transposed, vec_rows

include "lanes.pxi"
include "lane_stream.pxi"
include "stream_squares.pxi"
include "stream.pxi"
include "tiles.pxi"
include "trtrs.pxi"

cdef enum:
    LEAST_SHARED_SOLVE = 384  # the size from which threads divide the rows of one substitution


cdef void substitute_group(Group* group, Triangle t, bint whole, vec* x, Py_ssize_t nrhs) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n
    if group.call.streaming:
        stream_group(group, t, whole, x, nrhs)
    else:
        substitute_in_lanes(group.a, lane_ld(n), n, t, x, nrhs, nrhs)


cdef void substitute_member(const Member* member, Triangle t, bint streaming, View x, Py_ssize_t nrhs) noexcept nogil:
    cdef const Call* call = member.call
    cdef View a = transposed(member.factors) if t.transposed else member.factors
    cdef Py_ssize_t n = call.layout.n
    cdef Team* team = call.team
    if team != NULL and (team.threads == 1 or call.layout.columns.count > call.column_chunk or n < LEAST_SHARED_SOLVE):
        team = NULL  # there is nobody to share with, or the threads have right-hand sides of their own
    if streaming:
        solve_streaming(a, n, t.upper, t.unit, x, nrhs, team)
    else:
        solve_tiles(a, n, t.upper, t.unit, x, nrhs, team)


cdef void check_group(Group* group, const vec* x, Py_ssize_t nrhs) noexcept nogil:
    cdef const Layout* layout = &group.call.layout
    cdef Py_ssize_t n = layout.n, ld = lane_ld(n), i
    cdef plane total = splat(0)
    if group.call.streaming:
        for i in range(n):
            total = total + magnitude(x[i * nrhs])
        if everywhere(greater(splat(INFINITY), total)):
            return
        load_run(group.lines, 0, layout.rows[0] + layout.cols[0], n, vec_rows(group.a, 1))
        ld = 0
    group.info = choose(equal(group.info, splat(0)), first_zero_lanes(group.a, ld, n), group.info)


cdef void check_streamed(Member* member, View x) noexcept nogil:
    if member.call.streaming and not is_finite(x, member.call.layout.n):
        member.info = first_zero(member.factors, member.call.layout.n)


cdef void check_given(Member* member) noexcept nogil:
    if not (member.call.streaming or member.info):
        member.info = first_zero(member.factors, member.call.layout.n)


cdef void offer_to_lapack(Member* member, Py_ssize_t lowest, Py_ssize_t highest) noexcept nogil:
    cdef Py_ssize_t n = member.call.layout.n, i
    member.by_lapack = member.call.by_lapack and copy_band(member.library, member.factors, n, n, lowest, highest)
    for i in range(n if member.by_lapack and lowest <= 0 <= highest else 0):
        member.by_lapack &= is_tame(element(member.library, i, i))


LIMITS = {"lane stream size": MAX_LANE_STREAM_SIZE}

# Moves a group of the smallest members, which follow one another without gaps, to and from the lanes. Sizes are
# constants, and loads and stores are whole vectors.

from pyx.drivers.body cimport GROUPS_BYTES, MOST_GROUPS, Interleaved
from pyx.drivers.readahead cimport LEAST_LEAD, Readahead, restart_readahead
from pyx.runtime.call cimport Call
from pyx.simd.lanes cimport UNROLLED_SIZE, any_failed, fill_nan, transpose_vecs
from pyx.simd.numbers cimport ITEM_BYTES
from pyx.simd.transposes cimport Lines, move_contiguous, move_integers, point_evenly
from pyx.simd.vector cimport (
    LANES, PLANES, REAL_BYTES, VECTOR_BYTES, braid, evens, load, load_ints, odds, plane, prefetch, rarely, store,
    store_ints, thirds, vec, weave_high, weave_low,
)
from pyx.simd.views cimport vec_rows

cdef enum:
    DENSE_SIZE = 8  # larger ones gain little
    DENSE_VECS = DENSE_SIZE * DENSE_SIZE
    DENSE_SCRATCH_VECS = MOST_GROUPS * (DENSE_SIZE + DENSE_VECS)
    MOST_PAIRED = 9 + 9 * (VECTOR_BYTES // 64)  # reals in a matrix of which two groups fit the registers
    MOST_SHUFFLED = 3 + 6 * (VECTOR_BYTES // 64)  # reals in a member; longer ones transpose more cheaply


cdef inline void shuffle_stage(bint joining, int radix, plane* planes, int count) noexcept nogil:
    """Deal the lanes of all planes into `radix` piles, or take them back."""
    cdef plane[9] before
    cdef int index, pile = count // radix
    for index in range(count):
        before[index] = planes[index]
    for index in range(pile):
        if radix == 2 and joining:
            planes[2 * index] = weave_low(before[index], before[pile + index])
            planes[2 * index + 1] = weave_high(before[index], before[pile + index])
        elif radix == 2:
            planes[index] = evens(before[2 * index], before[2 * index + 1])
            planes[pile + index] = odds(before[2 * index], before[2 * index + 1])
        elif joining:
            planes[3 * index] = braid(before[index], before[pile + index], before[2 * pile + index], 0)
            planes[3 * index + 1] = braid(before[index], before[pile + index], before[2 * pile + index], 1)
            planes[3 * index + 2] = braid(before[index], before[pile + index], before[2 * pile + index], 2)
        else:
            planes[index] = thirds(before + 3 * index, 0)
            planes[pile + index] = thirds(before + 3 * index, 1)
            planes[2 * pile + index] = thirds(before + 3 * index, 2)


cdef inline void shuffle_members(bint joining, plane* planes, int count) noexcept nogil:
    """From members of `count` reals to one plane for each of those reals, or back. The factors are 2 and 3."""
    if count % 2 == 0:
        shuffle_stage(joining, 2, planes, count)
    if count % 4 == 0:
        shuffle_stage(joining, 2, planes, count)
    if count % 8 == 0:
        shuffle_stage(joining, 2, planes, count)
    if count % 3 == 0:
        shuffle_stage(joining, 3, planes, count)
    if count % 9 == 0:
        shuffle_stage(joining, 3, planes, count)


cdef inline bint can_shuffle(int count) noexcept nogil:
    """Of the counts up to 9, those whose factors are 2 and 3."""
    return count != 5 and count != 7


cdef inline void move_dense(bint storing, char* base, int elements, vec* values) noexcept nogil:
    cdef int count = elements * PLANES, index
    cdef plane* planes = <plane*>values
    cdef Lines lines
    for index from 0 <= index < count * VECTOR_BYTES by 64:
        prefetch(base + index + LEAST_LEAD, 0, 3)
    if count > MOST_SHUFFLED or not can_shuffle(count):
        point_evenly(&lines, base, count * REAL_BYTES, LANES)
        move_contiguous(storing, &lines, base, count, PLANES, vec_rows(values, 1))
    elif storing:
        shuffle_members(True, planes, count)
        for index in range(count):
            store(base + index * VECTOR_BYTES, planes[index])
    else:
        for index in range(count):
            planes[index] = load(base + index * VECTOR_BYTES)
        shuffle_members(False, planes, count)


cdef inline void move_dense_integers(bint storing, char* base, int count, plane* planes) noexcept nogil:
    cdef int index
    cdef Lines lines
    if not can_shuffle(count):
        point_evenly(&lines, base, count * sizeof(int), LANES)
        move_integers(storing, &lines, sizeof(int), count, planes)
        return
    if storing:
        shuffle_members(True, planes, count)
    for index in range(count):
        if storing:
            store_ints(base + index * LANES * sizeof(int), planes[index])
        else:
            planes[index] = load_ints(base + index * LANES * sizeof(int))
    if not storing:
        shuffle_members(False, planes, count)


cdef inline char* dense_member(const Call* call, int array, Py_ssize_t member, Py_ssize_t size) noexcept nogil:
    return call.data[array] + member * size


cdef inline void move_square(
    bint storing, const Call* call, int array, Py_ssize_t member, int n, vec* a
) noexcept nogil:
    cdef char* base = dense_member(call, array, member, n * n * ITEM_BYTES)
    cdef vec[DENSE_VECS] columns
    cdef bint by_rows = call.layout.by_rows >> array & 1
    if n > UNROLLED_SIZE:  # it lies in memory, so one build of the move serves both orders
        if storing and not by_rows:
            transpose_vecs(columns, n, a, n, n, n)
        move_dense(storing, base, n * n, a if by_rows else <vec*>columns)
        if not (storing or by_rows):
            transpose_vecs(a, n, columns, n, n, n)
    elif by_rows:
        move_dense(storing, base, n * n, a)
    elif storing:
        transpose_vecs(columns, n, a, n, n, n)
        move_dense(True, base, n * n, columns)
    else:
        move_dense(False, base, n * n, columns)
        transpose_vecs(a, n, columns, n, n, n)


cdef inline void move_vector(
    bint storing, const Call* call, int array, Py_ssize_t member, int n, vec* x
) noexcept nogil:
    move_dense(storing, dense_member(call, array, member, n * ITEM_BYTES), n, x)


cdef inline void report(Call* call, Py_ssize_t member, plane info) noexcept nogil:
    if call.info >= 0:
        store_ints(dense_member(call, call.info, member, sizeof(int)), info)
        if rarely(any_failed(info)):
            call.failed = True


cdef inline void store_results(Call* call, int array, Py_ssize_t member, int count, vec* x, plane info) noexcept nogil:
    """In C order, and NaN for a member that failed."""
    if rarely(any_failed(info)):
        fill_nan(x, count, info)
    move_vector(True, call, array, member, count, x)
    report(call, member, info)


cdef inline Interleaved dense_room(vec* scratch, int n) noexcept nogil:
    """For groups that do not fit the registers. It lies before the lanes' own scratch."""
    cdef Py_ssize_t groups = MOST_GROUPS >> (MOST_GROUPS * n * n * sizeof(vec) > GROUPS_BYTES)
    return Interleaved(scratch - DENSE_SCRATCH_VECS + n, scratch - DENSE_SCRATCH_VECS, groups, n + n * n)


cdef inline void follow_dense(Readahead* ahead, const Call* call, Py_ssize_t member) noexcept nogil:
    cdef int stream, array
    for stream in range(ahead.streams):
        array = ahead.arrays[stream]
        restart_readahead(ahead, stream, dense_member(call, array, member, call.layout.sizes[array]))

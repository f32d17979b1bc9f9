# The two sweeps over a block: several groups of lanes, which take each step in turn because it waits on a division.
# A lane holds a system, or a right-hand side of the one system that all lanes share. Rows come and go a tile at a time.

from libc.math cimport NAN, isfinite, isinf

from pyx.banded.band cimport Band, Diagonal, band_of, diagonal, width_of
from pyx.banded.elimination cimport align_first_rows, eliminate, remainder, row_vecs, substitute_forward
from pyx.core.loops cimport Loop, pieces
from pyx.runtime.call cimport Call
from pyx.simd.blocks cimport transfer_in_line
from pyx.simd.lanes cimport Vectors
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES, Divisor, constant, divided, divisor, not_a_number, pick, quotient
from pyx.simd.transposes cimport Lines, move_adjacent
from pyx.simd.vector cimport LANES, equal, is_constant, load_ints, loose_real, prefetch, rarely, real, splat, vec
from pyx.simd.views cimport vec_rows

cdef enum:
    ARRAYS = 6
    FETCHED_ROWS = 4  # ahead, where the lines lie side by side; more would crowd a cache set if the step is 4 KiB
    STORED_ROWS = 32  # at a time

cdef struct Group:
    Lines lines[ARRAYS]
    Py_ssize_t even  # steps from this group's first on that the lines reach by stepping
    int info[LANES]
    unsigned infinite  # a bit for each lane that has had an infinite pivot

cdef struct Stream:
    const char* next
    Py_ssize_t step  # in bytes, for each row of a sweep

cdef struct Block:
    const Call* call
    Group* groups
    Py_ssize_t count
    Vectors a, x  # the rows of each group
    Py_ssize_t rhs_offset, solution_offset
    bint failed
    int streams
    Stream ahead[ARRAYS]


cdef void plan_fetches(Block* block, const Loop* loop, int first_array) noexcept nogil:
    """The sweeps fetch the next block's operands and this one's solution, where those lie together.

    The hardware does not, as the lanes follow more lines than it can, and memory would idle while they compute.
    """
    cdef const Call* call = block.call
    cdef Py_ssize_t n = call.layout.m, stride, span, size
    cdef Stream* stream
    cdef char* base
    cdef int array
    block.streams = 0
    for array in range(first_array, call.solution + 1 if n else 0):
        stride = loop.strides[loop.depth - 1][array]
        span, size = block.count * LANES * stride, n * ITEM_BYTES * (call.layout.n if array == 0 else 1)
        if size // 2 <= stride <= 2 * size:
            stream, base = block.ahead + block.streams, block.groups.lines[array].base
            if array == call.solution:  # it must be there after one sweep
                stream[0] = Stream(base + block.solution_offset, pieces(span, n))
            else:
                stream[0] = Stream(base + span + block.rhs_offset * (array == call.rhs), pieces(span, 2 * n))
            block.streams += 1


cdef inline void fetch_ahead(Block* block) noexcept nogil:
    cdef Py_ssize_t offset
    cdef Stream* stream
    cdef int index
    for index in range(block.streams):
        stream = block.ahead + index
        for offset from 0 <= offset < stream.step by 64:
            prefetch(stream.next + offset, 0, 2)
        stream.next += stream.step


cdef inline void move_rows(
    bint storing, const Block* block, int array, Py_ssize_t offset, Py_ssize_t first, Py_ssize_t stop, Vectors work
) noexcept nogil:
    cdef Py_ssize_t step = block.call.layout.rows[array], i, group, ahead
    cdef const Lines* lines = &block.groups.lines[array]
    cdef char* row
    if lines.stride == ITEM_BYTES and block.groups.even >= block.count * LANES:
        for i in range(first, stop):
            row = lines.base + offset + i * step
            for ahead from 0 <= ahead < block.count * LANES * ITEM_BYTES by 64:
                prefetch(row + (-FETCHED_ROWS if storing else FETCHED_ROWS) * step + ahead, 0, 2)
            move_adjacent(
                storing, row, LANES, LANES * ITEM_BYTES, block.count, vec_rows(work.first + i * work.step, work.spacing)
            )
        return
    for group in range(block.count if first < stop else 0):
        transfer_in_line(
            storing, &block.groups[group].lines[array], offset + first * step, step, stop - first,
            vec_rows(work.first + group * work.spacing + first * work.step, work.step),
        )


cdef void load_rows(
    const Block* block, int array, Py_ssize_t offset, Py_ssize_t first, Py_ssize_t stop, const Vectors* work
) noexcept nogil:
    move_rows(False, block, array, offset, first, stop, work[0])


cdef void load_band(const Block* block, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil:
    cdef const Band* band = band_of(block.call)
    cdef Vectors a = block.a
    cdef Py_ssize_t k, i, group
    cdef Diagonal given
    for k in range(-band.lower, band.upper + 1):
        given = diagonal(block.call, k)
        load_rows(block, given.array, given.offset, max(top, given.first), min(bottom, given.stop), &a)
        for i in range(max(top, given.stop), bottom):
            for group in range(block.count):
                a.first[group * a.spacing + i * a.step] = constant(0)
        a.first += 1
    for group in range(block.count if top == 0 else 0):
        align_first_rows(block.a.first + group * a.spacing, a.step, band.lower, width_of(band))


cdef void store_solution(const Block* block, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil:
    cdef Py_ssize_t i, group
    cdef vec* x
    for group in range(block.count if block.failed else 0):
        for i in range(top, bottom):
            x = block.x.first + group * block.x.spacing + i * block.x.step
            x[0] = pick(equal(load_ints(block.groups[group].info), splat(0)), x[0], not_a_number())
    move_rows(True, block, block.call.solution, block.solution_offset, top, bottom, block.x)


cdef bint is_finite_up_to(const Block* block, const Group* group, Py_ssize_t lane, Py_ssize_t row) noexcept nogil:
    """Of a system's matrix. The last rows come first, as an infinity there is what makes a pivot infinite."""
    cdef const Band* band = band_of(block.call)
    cdef Py_ssize_t i, k
    cdef Diagonal given
    cdef const Lines* lines
    cdef const loose_real* parts
    for i in reversed(range(row + 1)):
        for k in range(-band.lower, band.upper + 1):
            given = diagonal(block.call, k)
            lines = &group.lines[given.array]
            if given.first <= i < given.stop:
                given.offset += i * block.call.layout.rows[given.array]
                parts = <loose_real*>(lines.base + lines.offsets[lane] + given.offset)
                if not (isfinite(parts[0]) and isfinite(parts[<int>COMPLEX])):
                    return False
    return True


cdef void judge_pivots(Block* block, Py_ssize_t group, unsigned lanes, Py_ssize_t row, vec* pivot) noexcept nogil:
    """Note a zero. One that overflowed becomes NaN, as its reciprocal of 0 would make the solution finite and wrong."""
    cdef Group* own = block.groups + group
    cdef real* re = <real*>pivot
    cdef Py_ssize_t index
    for index in range(LANES):
        if not lanes >> index & 1:
            continue
        if re[index] == 0 and re[index + COMPLEX * LANES] == 0:
            if index < own.lines[0].count and not own.info[index]:
                own.info[index], block.failed = row + 1, True
        elif (isinf(re[index]) or isinf(re[index + COMPLEX * LANES])) and not own.infinite >> index & 1:
            own.infinite |= 1u << index
            if is_finite_up_to(block, own, index, row + band_of(block.call).lower):
                re[index] = NAN


cdef inline void step_down(
    Block* block, bint factoring, bint solving, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t lower, Py_ssize_t below,
    Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t ld = row_vecs(lower, width, factoring and solving), count = block.count, i, group, ahead
    cdef Py_ssize_t tile = band_of(block.call).tile
    cdef Vectors a = block.a, x = block.x
    cdef unsigned unusual
    for i in range(first, stop):
        fetch_ahead(block)
        for group in range(count):
            if not factoring:
                substitute_forward(a.first + group * a.spacing + i * ld + width, x.first + group * x.spacing + i, below)
                continue
            for ahead from 0 <= ahead < ld * <Py_ssize_t>sizeof(vec) * is_constant(ld) by 64:
                prefetch(<char*>(a.first + group * a.spacing + (i + tile) * ld) + ahead, 0, 3)
            unusual = eliminate(a.first + group * a.spacing + i * ld, ld, below, width, solving)
            if rarely(unusual):
                judge_pivots(block, group, unusual, i, a.first + group * a.spacing + i * ld)


cdef inline void sweep_down_of(
    Block* block, bint factoring, bint solving, Py_ssize_t lower, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t n = block.call.layout.m, tile = band_of(block.call).tile, top, bottom, i
    for top from 0 <= top < n by tile:
        bottom = min(top + tile, n)
        if factoring:
            load_band(block, top, bottom)
        if solving:
            load_rows(block, block.call.rhs, block.rhs_offset, top, bottom, &block.x)
        step_down(block, factoring, solving, max(top - lower, 0), bottom - lower, lower, lower, width)
    for i in range(n - lower, n):
        step_down(block, factoring, solving, i, i + 1, lower, n - 1 - i, width)


cdef inline void sweep_down_as(Block* block, bint factoring, bint solving) noexcept nogil:
    cdef Py_ssize_t lower = band_of(block.call).lower, width = width_of(band_of(block.call)), group
    for group in range(block.count if factoring else 0):
        block.groups[group].infinite = 0
    if lower == 1 and width == 3:
        sweep_down_of(block, factoring, solving, 1, 3)
    elif lower == 2 and width == 5:
        sweep_down_of(block, factoring, solving, 2, 5)
    else:
        sweep_down_of(block, factoring, solving, lower, width)


cdef void factor(Block* block) noexcept nogil:
    sweep_down_as(block, True, False)


cdef void factor_and_solve(Block* block) noexcept nogil:
    """For one right-hand side, which lies in the rows of the band."""
    sweep_down_as(block, True, True)
    sweep_up(block)


cdef void solve(Block* block) noexcept nogil:
    sweep_down_as(block, False, True)
    sweep_up(block)


cdef inline void step_up(Block* block, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t right) noexcept nogil:
    cdef Py_ssize_t count = block.count, i, group
    cdef Vectors a = block.a, x = block.x
    cdef Divisor pivot
    cdef vec total
    cdef vec* u
    cdef vec* unknown
    for i in reversed(range(first, stop)):
        fetch_ahead(block)
        for group in range(count):
            u, unknown = a.first + group * a.spacing + i * a.step, x.first + group * x.spacing + i * x.step
            if COMPLEX and (group == 0 or a.spacing):  # once for the groups that share it
                pivot = divisor(u[0])
            total = remainder(u, unknown, x.step, right)
            unknown[0] = divided(total, pivot) if COMPLEX else quotient(total, u[0])


cdef void sweep_up(Block* block) noexcept nogil:
    cdef Py_ssize_t n = block.call.layout.m, right = width_of(band_of(block.call)) - 1
    cdef Py_ssize_t top = (n - 1) // STORED_ROWS * STORED_ROWS, bottom = n, whole, i
    while bottom > 0:
        whole = max(min(bottom, n - right), top)  # the rows above it have all their elements
        for i in reversed(range(whole, bottom)):
            step_up(block, i, i + 1, n - 1 - i)
        if right == 2:
            step_up(block, top, whole, 2)
        elif right == 4:
            step_up(block, top, whole, 4)
        else:
            step_up(block, top, whole, right)
        store_solution(block, top, bottom)
        top, bottom = top - STORED_ROWS, top

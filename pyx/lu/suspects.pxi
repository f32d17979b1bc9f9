# Finds the pivots that may be nothing but rounding error, or that have left the range. The factors are one matrix in
# each lane, or a single one that is spread over all lanes. Every kernel comes to the same verdict.
#
# A pivot is suspect if it is tiny beside both its column and its row, which no scaling of columns alone, or of rows
# alone, brings about. In a sparse matrix, a pivot can also be a rounding error times an ordinary element. That looks
# ordinary beside its row if the columns differ much in size, and beside its column if the rows do. In such a matrix the
# other test suffices. No pivot is suspect unless one is small beside its column, which is quick to see.

from libc.math cimport INFINITY

from pyx.drivers.body cimport MAX_LANE_SIZE
from pyx.simd.numbers cimport (
    EXPONENT_BIAS, FRACTION_BITS, MODERATE, constant, everywhere, largest_lane, magnitude, minus_product, power_bits,
    quotient, within,
)
from pyx.simd.transposes cimport Lines, move_work_block, point_evenly
from pyx.simd.vector cimport (
    LANES, REAL_BYTES, choose, equal, greater, lane, lane_numbers, lanes_of, larger, load, mask, multiply_add,
    multiply_subtract, plane, real, real_bits, smaller, splat, vec,
)
from pyx.simd.views cimport View, entry, padded, part, vec_rows

cdef enum:
    SURE_SIZE = 32  # up to here, at least 999 in 1,000 singular matrices must be found
    SLACK = 1 + 1023 * (REAL_BYTES // 8)  # double precision can afford wider margins
    UNEVEN = 64 + 1984 * (REAL_BYTES // 8)  # times n: a ratio of rows, or of columns, that could hide an error
    MARGIN = 8 + 504 * (REAL_BYTES // 8)  # by which a pivot must exceed the estimate of its error
    UNDERFLOW_SPAN = EXPONENT_BIAS * 3 // 4  # in bits
    MOST_ESTIMATES = MAX_LANE_SIZE  # for one matrix; more would cost what the exact test does


cdef struct Terms:
    # Over the steps j before pivot k.
    plane column  # the sum of |u_jk|
    plane row  # of |l_kj| |u_jj|
    plane products  # of |l_kj| |u_jk|
    plane excess  # the most by which a |u_jk| exceeds UNEVEN n |u_jj|


cdef struct Signs:
    # Of one pivot, or of any in a matrix.
    mask by_column, by_row  # it is tiny beside that
    mask uneven_columns, uneven_rows  # its own is far larger or smaller than an earlier one


cdef inline Terms no_terms() noexcept nogil:
    return Terms(splat(-0.0), splat(-0.0), splat(-0.0), splat(0))


cdef inline Terms with_term(Terms t, plane lower, plane upper, plane pivot, Py_ssize_t n) noexcept nogil:
    return Terms(
        t.column + upper,
        multiply_add(lower, pivot, t.row),
        multiply_add(lower, upper, t.products),
        larger(multiply_subtract(splat(UNEVEN * n), pivot, upper), t.excess),
    )


cdef inline real tolerance(Py_ssize_t n) noexcept nogil:
    return <real>SLACK * (256 * n if n <= SURE_SIZE else 512) / (<real_bits>1 << FRACTION_BITS)


cdef inline real gate_tolerance(Py_ssize_t n) noexcept nogil:
    """Near the root of eps, as a rounding error can be split between two pivots. Single precision's is there anyway."""
    return tolerance(n) * (256 if REAL_BYTES == 8 and n <= SURE_SIZE else 1)


cdef inline mask is_small(plane pivot, plane column, Py_ssize_t n) noexcept nogil:
    return greater(column * splat(gate_tolerance(n)), pivot)


cdef inline mask is_tiny(plane pivot, plane beside, Py_ssize_t n) noexcept nogil:
    return greater(beside * splat(tolerance(n)), pivot)


cdef inline mask nowhere() noexcept nogil:
    return greater(splat(0), splat(0))


cdef inline Signs make_signs(mask by_column, mask by_row, mask uneven_columns, mask uneven_rows) noexcept nogil:
    """With the struct's own constructor, Cython would emit code that takes a mask for an integer."""
    cdef Signs s
    s.by_column, s.by_row, s.uneven_columns, s.uneven_rows = by_column, by_row, uneven_columns, uneven_rows
    return s


cdef inline Signs no_signs() noexcept nogil:
    return make_signs(nowhere(), nowhere(), nowhere(), nowhere())


cdef inline Signs signs_of(plane pivot, Terms t, Py_ssize_t n) noexcept nogil:
    """Beyond `SURE_SIZE` nothing counts as uneven, as so many estimates would cost what the exact test does."""
    cdef mask by_column = is_tiny(pivot, t.column, n)
    cdef mask by_row = is_tiny(pivot, multiply_add(t.row, splat(0.25), t.products), n)
    if n > SURE_SIZE:
        return make_signs(by_column & by_row, by_column & by_row, nowhere(), nowhere())
    cdef plane limit = splat(UNEVEN * n) * (pivot + t.products)  # which no chance cancellation makes small
    cdef mask uneven_columns = greater(t.row, limit) | greater(t.excess, splat(0))
    return make_signs(by_column, by_row, uneven_columns, greater(t.column, limit) & is_small(pivot, t.column, n))


cdef inline Signs joined(Signs a, Signs b) noexcept nogil:
    return make_signs(
        a.by_column | b.by_column, a.by_row | b.by_row, a.uneven_columns | b.uneven_columns,
        a.uneven_rows | b.uneven_rows,
    )


cdef inline mask is_suspect(Signs own, Signs whole) noexcept nogil:
    """With the whole matrix's signs as its own, whether any pivot may be."""
    cdef mask found = own.by_column & (own.by_row | whole.uneven_columns) | own.by_row & whole.uneven_rows
    if REAL_BYTES == 8:  # where both are uneven, double precision can afford to suspect every pivot if one is tiny
        found |= whole.by_column & whole.uneven_columns & whole.uneven_rows
    return found


cdef inline mask has_left_the_range(plane least, plane most) noexcept nogil:
    """From the extreme pivots. Those that differ so much come from rows whose multipliers cannot be held."""
    cdef mask underflow = greater(power_bits(1), least)
    underflow |= greater(most, least * power_bits(EXPONENT_BIAS + UNDERFLOW_SPAN))
    return underflow | equal(most, splat(INFINITY))


cdef inline plane size_at(View a, Py_ssize_t i, Py_ssize_t j, bint in_lanes) noexcept nogil:
    return magnitude(entry(a, i, j, in_lanes))


cdef inline Signs signs_at(View a, Py_ssize_t n, Py_ssize_t k, bint in_lanes) noexcept nogil:
    cdef Terms t = no_terms()
    cdef Py_ssize_t j
    for j in range(k):
        t = with_term(t, size_at(a, k, j, in_lanes), size_at(a, j, k, in_lanes), size_at(a, j, j, in_lanes), n)
    return signs_of(size_at(a, k, k, in_lanes), t, n)


cdef inline Signs all_signs(View a, Py_ssize_t n, bint in_lanes) noexcept nogil:
    cdef Signs whole = no_signs()
    cdef Py_ssize_t k
    for k in range(1, n):
        whole = joined(whole, signs_at(a, n, k, in_lanes))
    return whole


cdef inline mask out_of_range(View a, Py_ssize_t n, bint in_lanes, bint or_extremes) noexcept nogil:
    cdef plane least = size_at(a, 0, 0, in_lanes), most = least
    cdef int span = min(<int>UNDERFLOW_SPAN, 2 * MODERATE)
    cdef Py_ssize_t k
    for k in range(1, n):
        least, most = smaller(size_at(a, k, k, in_lanes), least), larger(size_at(a, k, k, in_lanes), most)
    if not or_extremes:
        return has_left_the_range(least, most)
    # Clamped, so that one comparison tests both ends and the span.
    most = larger(most, power_bits(EXPONENT_BIAS - MODERATE + span))
    least = smaller(least, power_bits(EXPONENT_BIAS + MODERATE - span))
    return greater(most, least * power_bits(EXPONENT_BIAS + span))


cdef inline bint may_have_suspects(View a, Py_ssize_t n, bint in_lanes) noexcept nogil:
    cdef Signs whole = all_signs(a, n, in_lanes)
    return lanes_of(is_suspect(whole, whole)) != 0


cdef inline bint is_clear(plane least, plane total, Py_ssize_t n) noexcept nogil:
    """From the least pivot, and a total that no pivot or sum of a column of U exceeds. All pivots are then moderate."""
    cdef plane bound = larger(total * splat(gate_tolerance(n)), power_bits(EXPONENT_BIAS - MODERATE))
    return everywhere(greater(least, bound) & greater(power_bits(EXPONENT_BIAS + MODERATE), total))


cdef inline bint has_small_pivot(View a, Py_ssize_t n) noexcept nogil:
    """In the lanes. It clears most, and from U alone."""
    cdef mask found = nowhere()
    cdef Py_ssize_t k, j
    cdef plane column, following
    for k from 1 <= k < n by 2:  # the last may be taken twice
        k = min(k, n - 2)
        column = following = splat(0)
        for j in range(k):
            column, following = column + size_at(a, j, k, True), following + size_at(a, j, k + 1, True)
        found |= is_small(size_at(a, k, k, True), column, n)
        found |= is_small(size_at(a, k + 1, k + 1, True), following + size_at(a, k, k + 1, True), n)
    return lanes_of(found) != 0


cdef inline plane upper_size(View a, Py_ssize_t j, Py_ssize_t first) noexcept nogil:
    """Of the elements in row j that lie above the pivots from `first` on."""
    cdef plane size = size_at(a, j, first, True)
    return size if j < first else choose(greater(lane_numbers(), splat(j - first)), size, splat(0))


cdef inline mask if_any(mask where, Py_ssize_t count) noexcept nogil:
    """In every lane, whether it holds in one of the first."""
    return greater(splat(lanes_of(where & within(count))), splat(0))


cdef Signs signs_from(View a, Py_ssize_t n, Py_ssize_t first, const real* pivots) noexcept nogil:
    """Of any in a vector of pivots from `first` on."""
    cdef vec[LANES] lower
    cdef Terms t = no_terms()
    cdef Py_ssize_t start, j
    cdef plane size
    cdef Lines rows
    point_evenly(&rows, NULL, a.row, LANES)
    for start from 0 <= start < first by LANES:
        move_work_block(False, &rows, part(a, first, start), vec_rows(lower, 1))
        for j in range(LANES):
            t = with_term(t, magnitude(lower[j]), size_at(a, start + j, first, True), splat(pivots[start + j]), n)
    move_work_block(False, &rows, part(a, first, first), vec_rows(lower, 1))
    for j in range(min(n - first, <Py_ssize_t>LANES) - 1):
        size = choose(greater(lane_numbers(), splat(j)), magnitude(lower[j]), splat(0))
        t = with_term(t, size, upper_size(a, first + j, first), splat(pivots[first + j]), n)
    cdef Signs s = signs_of(load(pivots + first), t, n)
    return make_signs(
        if_any(s.by_column, n - first), if_any(s.by_row, n - first), if_any(s.uneven_columns, n - first),
        if_any(s.uneven_rows, n - first),
    )


cdef bint work_needs_review(View a, Py_ssize_t n, real* pivots) noexcept nogil:
    """`out_of_range` or `may_have_suspects` for a work array, with a pivot in each lane."""
    cdef plane least = splat(INFINITY), most = splat(0), sizes, column
    cdef mask small = nowhere()
    cdef Signs whole = no_signs()
    cdef Py_ssize_t first, j
    for j in range(padded(n)):
        pivots[j] = lane(size_at(a, min(j, n - 1), min(j, n - 1), False), 0)
    for first from 0 <= first < n by LANES:
        column, sizes = splat(0), load(pivots + first)
        for j in range(first):
            column = column + size_at(a, j, first, True)
        for j in range(first, min(first + LANES, n) - 1):
            column = column + upper_size(a, j, first)
        small |= is_small(sizes, column, n) & within(n - first)
        least, most = smaller(sizes, least), larger(sizes, most)
    if lanes_of(has_left_the_range(least, largest_lane(most))):
        return True
    if not lanes_of(small):
        return False
    for first from 0 <= first < n by LANES:
        whole = joined(whole, signs_from(a, n, first, pivots))
    return lanes_of(is_suspect(whole, whole)) != 0


cdef inline void find_null_vector(View a, Py_ssize_t k, bint in_lanes, vec* x, plane* peaks) noexcept nogil:
    """x[k] = 1, and the first k rows of U x are 0. `peaks` gets the largest term of each row."""
    cdef Py_ssize_t i, j
    cdef vec total
    cdef plane peak
    x[k], peaks[k] = constant(1), size_at(a, k, k, in_lanes)
    for i in reversed(range(k)):
        total, peak = constant(0), splat(0)
        for j in reversed(range(i + 1, k + 1)):
            total = minus_product(total, entry(a, i, j, in_lanes), x[j])
            peak = larger((size_at(a, i, j, in_lanes) + power_bits(1)) * magnitude(x[j]), peak)
        x[i], peaks[i] = quotient(total, entry(a, i, i, in_lanes)), larger(peak, magnitude(total))


cdef inline mask exceeds_its_error(View a, Py_ssize_t k, bint in_lanes, vec* room) noexcept nogil:
    """Rounding changes pivot k by y E x, for the null vectors x of U and y of L, and |E| near eps |L| |U|."""
    cdef vec* y = room
    cdef plane* upper_peaks = <plane*>(room + k + 1)
    cdef plane* lower_peaks = upper_peaks + k + 1
    cdef plane error = splat(0), size
    cdef Py_ssize_t i, j
    find_null_vector(a, k, in_lanes, room, upper_peaks)
    for i in range(k + 1):
        y[i], lower_peaks[i] = constant(i == k), splat(0)
    for i in reversed(range(k + 1)):
        size = magnitude(y[i])
        error = multiply_add(larger(lower_peaks[i], size), upper_peaks[i], error)
        for j in range(i):
            y[j] = minus_product(y[j], entry(a, i, j, in_lanes), y[i])
            lower_peaks[j] = larger(size_at(a, i, j, in_lanes) * size, lower_peaks[j])
    return greater(size_at(a, k, k, in_lanes) * splat((<real_bits>1 << FRACTION_BITS) // MARGIN), error)


cdef inline Py_ssize_t doubt_vecs(Py_ssize_t n) noexcept nogil:
    """The room that `lanes_in_doubt` needs."""
    return 3 * n


cdef unsigned lanes_in_doubt(View a, Py_ssize_t n, bint in_lanes, vec* room) noexcept nogil:
    """Clear the suspects that an estimate of their error clears, and return a bit for each lane that keeps one."""
    cdef unsigned doubted = lanes_of(out_of_range(a, n, in_lanes, False)), suspects
    cdef Py_ssize_t k, estimates = 0
    if doubted == (1 << LANES) - 1:
        return doubted
    cdef Signs whole = all_signs(a, n, in_lanes)
    for k in range(1, n if lanes_of(is_suspect(whole, whole)) & ~doubted else 0):
        suspects = lanes_of(is_suspect(signs_at(a, n, k, in_lanes), whole)) & ~doubted
        # Its error would underflow.
        doubted |= suspects & lanes_of(greater(power_bits(2 * FRACTION_BITS), size_at(a, k, k, in_lanes)))
        if suspects & ~doubted:
            estimates += 1
            if estimates <= MOST_ESTIMATES:
                suspects &= ~lanes_of(exceeds_its_error(a, k, in_lanes, room))
            doubted |= suspects
    return doubted

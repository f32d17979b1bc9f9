# Finds the pivots that may be nothing but rounding error, or that an underflow may have changed. The factors are one
# matrix in each lane, or a single one that is spread over all lanes. Every kernel comes to the same verdict.

from libc.math cimport INFINITY

from pyx.drivers.body cimport MAX_LANE_SIZE
from pyx.simd.numbers cimport (
    EXPONENT_BIAS, FRACTION_BITS, MODERATE, constant, everywhere, largest_lane, magnitude, minus_product, power_bits,
    quotient, within,
)
from pyx.simd.transposes cimport Lines, move_work_block, point_evenly
from pyx.simd.vector cimport (
    LANES, REAL_BYTES, choose, greater, lane, lane_numbers, lanes_of, larger, load, mask, multiply_add, plane, real,
    real_bits, smaller, splat, vec,
)
from pyx.simd.views cimport View, entry, padded, part, vec_rows

cdef enum:
    SURE_SIZE = 32  # up to here, at least 999 in 1,000 singular matrices must be found
    SLACK = 1 + 1023 * (REAL_BYTES // 8)  # double precision can afford wider margins
    MARGIN = 8 + 504 * (REAL_BYTES // 8)  # by which a pivot must exceed the estimate of its error
    UNDERFLOW_SPAN = EXPONENT_BIAS * 3 // 4  # in bits
    MOST_ESTIMATES = MAX_LANE_SIZE  # for one matrix; more would cost what the exact test does


cdef struct Terms:
    # Sums over the steps j before pivot k.
    plane products  # |l_kj| (|u_jk| + |u_jj| / 4)
    plane column  # |u_jk|


cdef inline Terms no_terms() noexcept nogil:
    return Terms(splat(-0.0), splat(-0.0))


cdef inline Terms with_term(Terms t, plane lower, plane upper, plane pivot) noexcept nogil:
    return Terms(multiply_add(lower, pivot * splat(0.25) + upper, t.products), t.column + upper)


cdef inline real tolerance(Py_ssize_t n) noexcept nogil:
    return <real>SLACK * (256 * n if n <= SURE_SIZE else 512) / (<real_bits>1 << FRACTION_BITS)


cdef inline mask is_suspect(plane pivot, plane terms, Py_ssize_t n) noexcept nogil:
    """A pivot that is tiny beside the lesser of its `Terms`, and so beside the products that were subtracted from it.

    In a sparse matrix those may themselves be rounding error, which is why its row and its column count too. Scaling
    only rows, or only columns, makes no pivot suspect.
    """
    return greater(terms * splat(tolerance(n)), pivot)


cdef inline mask may_have_underflowed(plane least, plane most) noexcept nogil:
    """From the extreme pivots. Those that differ so much come from rows whose multipliers cannot be held."""
    return greater(power_bits(1), least) | greater(most, least * power_bits(EXPONENT_BIAS + UNDERFLOW_SPAN))


cdef inline plane size_at(View a, Py_ssize_t i, Py_ssize_t j, bint in_lanes) noexcept nogil:
    return magnitude(entry(a, i, j, in_lanes))


cdef inline Terms terms_of(View a, Py_ssize_t k, bint in_lanes) noexcept nogil:
    cdef Terms t = no_terms()
    cdef Py_ssize_t j
    for j in range(k):
        t = with_term(t, size_at(a, k, j, in_lanes), size_at(a, j, k, in_lanes), size_at(a, j, j, in_lanes))
    return t


cdef inline mask out_of_range(View a, Py_ssize_t n, bint in_lanes, bint or_extremes) noexcept nogil:
    cdef plane least = size_at(a, 0, 0, in_lanes), most = least
    cdef int span = min(<int>UNDERFLOW_SPAN, 2 * MODERATE)
    cdef Py_ssize_t k
    for k in range(1, n):
        least, most = smaller(size_at(a, k, k, in_lanes), least), larger(size_at(a, k, k, in_lanes), most)
    if not or_extremes:
        return may_have_underflowed(least, most)
    # Clamped, so that one comparison tests both ends and the span.
    most = larger(most, power_bits(EXPONENT_BIAS - MODERATE + span))
    least = smaller(least, power_bits(EXPONENT_BIAS + MODERATE - span))
    return greater(most, least * power_bits(EXPONENT_BIAS + span))


cdef inline bint has_suspects(View a, Py_ssize_t n, bint in_lanes, bint or_extremes) noexcept nogil:
    """With `or_extremes`, a pivot that is not moderate counts too."""
    cdef mask found = out_of_range(a, n, in_lanes, or_extremes)
    cdef Py_ssize_t k
    cdef Terms t
    for k in range(1, n):
        t = terms_of(a, k, in_lanes)
        found |= is_suspect(size_at(a, k, k, in_lanes), smaller(t.products, t.column), n)
    return lanes_of(found) != 0


cdef inline bint is_clear(plane least, plane total, Py_ssize_t n) noexcept nogil:
    """From the least pivot, and a total that no pivot or sum of a column of U exceeds. All pivots are then moderate."""
    cdef plane bound = larger(total * splat(tolerance(n)), power_bits(EXPONENT_BIAS - MODERATE))
    return everywhere(greater(least, bound) & greater(power_bits(EXPONENT_BIAS + MODERATE), total))


cdef bint may_have_suspects(View a, Py_ssize_t n) noexcept nogil:
    """In the lanes, from U alone. The columns' sums clear most."""
    cdef mask found = out_of_range(a, n, True, False)
    cdef Py_ssize_t k, j
    cdef plane column, following
    for k from 1 <= k < n by 2:  # the last may be taken twice
        k = min(k, n - 2)
        column = following = splat(0)
        for j in range(k):
            column, following = column + size_at(a, j, k, True), following + size_at(a, j, k + 1, True)
        found |= is_suspect(size_at(a, k, k, True), column, n)
        found |= is_suspect(size_at(a, k + 1, k + 1, True), following + size_at(a, k, k + 1, True), n)
    return lanes_of(found) != 0


cdef inline plane upper_size(View a, Py_ssize_t j, Py_ssize_t first) noexcept nogil:
    """Of the elements in row j that lie above the pivots from `first` on."""
    cdef plane size = size_at(a, j, first, True)
    return size if j < first else choose(greater(lane_numbers(), splat(j - first)), size, splat(0))


cdef plane products_of(View a, Py_ssize_t first, Py_ssize_t stop, const real* pivots) noexcept nogil:
    """`Terms.products` for the pivots from `first` to `stop`."""
    cdef vec[LANES] lower
    cdef Terms t = no_terms()
    cdef Py_ssize_t start, j
    cdef plane size
    cdef Lines rows
    point_evenly(&rows, NULL, a.row, LANES)
    for start from 0 <= start < first by LANES:
        move_work_block(False, &rows, part(a, first, start), vec_rows(lower, 1))
        for j in range(LANES):
            t = with_term(t, magnitude(lower[j]), size_at(a, start + j, first, True), splat(pivots[start + j]))
    move_work_block(False, &rows, part(a, first, first), vec_rows(lower, 1))
    for j in range(stop - first - 1):
        size = choose(greater(lane_numbers(), splat(j)), magnitude(lower[j]), splat(0))
        t = with_term(t, size, upper_size(a, first + j, first), splat(pivots[first + j]))
    return t.products


cdef bint work_has_suspects(View a, Py_ssize_t n, real* pivots) noexcept nogil:
    """`has_suspects` for a work array, with a pivot in each lane. The columns' sums alone clear most."""
    cdef plane least = splat(INFINITY), most = splat(0), sizes
    cdef Py_ssize_t first, stop, j
    cdef Terms t
    for j in range(padded(n)):
        pivots[j] = lane(size_at(a, min(j, n - 1), min(j, n - 1), False), 0)
    for first from 0 <= first < n by LANES:
        t, stop, sizes = no_terms(), min(first + LANES, n), load(pivots + first)
        for j in range(first):
            t.column = t.column + size_at(a, j, first, True)
        for j in range(first, stop - 1):
            t.column = t.column + upper_size(a, j, first)
        if lanes_of(is_suspect(sizes, t.column, n) & within(n - first)):
            t.products = products_of(a, first, stop, pivots)
            if lanes_of(is_suspect(sizes, smaller(t.products, t.column), n) & within(n - first)):
                return True
        least, most = smaller(sizes, least), larger(sizes, most)
    return lanes_of(may_have_underflowed(least, largest_lane(most))) != 0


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
    cdef plane pivot
    cdef Terms t
    for k in range(1, 0 if doubted == (1 << LANES) - 1 else n):
        pivot, t = size_at(a, k, k, in_lanes), terms_of(a, k, in_lanes)
        suspects = lanes_of(is_suspect(pivot, smaller(t.products, t.column), n)) & ~doubted
        doubted |= suspects & lanes_of(greater(power_bits(2 * FRACTION_BITS), pivot))  # its error would underflow
        if suspects & ~doubted:
            estimates += 1
            if estimates <= MOST_ESTIMATES:
                suspects &= ~lanes_of(exceeds_its_error(a, k, in_lanes, room))
            doubted |= suspects
    return doubted

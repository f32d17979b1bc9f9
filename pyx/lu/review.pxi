# The careful path, for one square matrix with a pivot in doubt. It corrects the factors where they lie.
# Uses: suspects.pxi

from libc.math cimport INFINITY

from pyx.drivers.body cimport Group, lane_ld
from pyx.drivers.drivers cimport copy_band
from pyx.lu.diagonal cimport exponent_of, power_of_two, take_exponent
from pyx.lu.exact cimport NO_MEMORY, Matrix, first_dependent_column
from pyx.runtime.call cimport Call
from pyx.runtime.pool cimport interrupted
from pyx.simd.numbers cimport (
    COMPLEX, EXPONENT_BIAS, FRACTION_BITS, constant, is_zero, magnitude, minus_product, not_a_number, plus, power_bits,
    quotient, scaled, times,
)
from pyx.simd.transposes cimport Lines
from pyx.simd.vector cimport REAL_BYTES, choose, lane, lanes_of, larger, plane, real, real_bits, smaller, splat, vec
from pyx.simd.views cimport View, element, first_zero, lane_view, set_element


cdef inline real half_size(View a, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """It is finite if the element is."""
    return lane(magnitude(scaled(element(a, i, j), splat(0.5))), 0)


cdef bint is_finite(View a, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(n):
            if not half_size(a, i, j) < INFINITY:
                return False
    return True


cdef bint may_underflow(View a, Py_ssize_t n) noexcept nogil:
    """Whether the matrix is finite, and some quotient of its elements is nearly too small to hold."""
    cdef plane least = splat(INFINITY), most = splat(0), size
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(n):
            size = splat(half_size(a, i, j))
            least, most = smaller(choose(is_zero(element(a, i, j)), least, size), least), larger(size, most)
    return lane(most, 0) > lane(least * power_bits(EXPONENT_BIAS + UNDERFLOW_SPAN), 0) and is_finite(a, n)


cdef Py_ssize_t steps_before_infinity(View a, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        if half_size(a, k, k) == INFINITY:
            return k
    return n


cdef void eliminate_without_underflow(View a, Py_ssize_t n) noexcept nogil:
    """Find U, with each multiplier's exponent kept apart. A swap negates a row, and is not recorded."""
    cdef Py_ssize_t k, i, j, best
    cdef plane exponent, third
    cdef vec pivot, multiplier, above
    for k in range(n - 1):
        best = k
        for i in range(k + 1, n):
            if lane(size_at(a, i, k, False), 0) > lane(size_at(a, best, k, False), 0):
                best = i
        for j in range(k, n if best > k else k):
            pivot = element(a, best, j)
            set_element(a, best, j, scaled(element(a, k, j), splat(-1)))
            set_element(a, k, j, pivot)
        if lanes_of(is_zero(element(a, k, k))) or interrupted():
            return
        for i in range(k + 1, n):
            if lanes_of(is_zero(element(a, i, k))):
                continue
            exponent = splat(0)
            pivot = take_exponent(element(a, k, k), &exponent)
            exponent = -exponent
            multiplier = quotient(take_exponent(element(a, i, k), &exponent), pivot)
            third = power_of_two(exponent / splat(3))  # a half could itself be out of range
            multiplier = scaled(multiplier, power_of_two(exponent - splat(2) * exponent_of(third)))
            for j in range(k + 1, n):
                above = scaled(scaled(element(a, k, j), third), third)
                set_element(a, i, j, minus_product(element(a, i, j), multiplier, above))


cdef Py_ssize_t peak_of_null_vector(View a, Py_ssize_t k, vec* x) noexcept nogil:
    cdef Py_ssize_t peak = k, j
    find_null_vector(a, k, False, x, <plane*>(x + k + 1))
    for j in range(k):
        if lane(magnitude(x[peak]), 0) < lane(magnitude(x[j]), 0) < INFINITY:
            peak = j
    return peak


cdef void move_pivot_left(View a, Py_ssize_t n, Py_ssize_t k, Py_ssize_t peak, vec* x) noexcept nogil:
    """U x is the pivot, in row k. Put -pivot / x[peak] into that row, and eliminate it: that cancels the pivot."""
    cdef Py_ssize_t i, j
    cdef vec multiplier
    x[peak] = scaled(quotient(element(a, k, k), x[peak]), splat(-1))
    for j in range(peak + 1, k):
        x[j] = constant(0)
    for j in range(peak, k):
        multiplier = quotient(x[j], element(a, j, j))
        for i in range(j + 1, k):
            x[i] = minus_product(x[i], multiplier, element(a, j, i))
        set_element(a, k, j, plus(element(a, k, j), multiplier))
        for i in range(k + 1, n):
            set_element(a, k, i, minus_product(element(a, k, i), multiplier, element(a, j, i)))
            set_element(a, i, j, plus(element(a, i, j), times(element(a, i, k), multiplier)))


cdef inline real pivot_size(View a, Py_ssize_t k) noexcept nogil:
    return lane(size_at(a, k, k, False), 0)


cdef void zero_pivot(View a, Py_ssize_t n, Py_ssize_t k, vec* x) noexcept nogil:
    """Keep L U close to the matrix, although nearly dependent columns before column k may have inflated its pivot."""
    cdef Py_ssize_t least = 0, most = 0, peak, j
    for j in range(n):
        least = j if pivot_size(a, j) < pivot_size(a, least) else least
        most = j if pivot_size(a, j) > pivot_size(a, most) else most
    if pivot_size(a, k) * (<real_bits>1 << FRACTION_BITS) > n * pivot_size(a, most):
        peak = peak_of_null_vector(a, k, x)
        if pivot_size(a, k) > pivot_size(a, least) * lane(magnitude(x[peak]), 0):
            k, peak = least, peak_of_null_vector(a, least, x)
        move_pivot_left(a, n, k, peak, x)
    set_element(a, k, k, constant(0))


cdef bint review(Call* call, char* member, View factors, bint for_det, vec* room) noexcept nogil:
    """Give an exactly singular matrix a zero pivot. Return whether the factors have taken in their row swaps.

    A pivot that overflowed has the reciprocal 0, which would make the results finite and wrong. So it becomes NaN, as
    do those after it. A determinant may overflow with it.
    """
    cdef Py_ssize_t n = call.layout.n, k
    if call.tolerance:  # a cautious call: any pivot in doubt counts as zero, and the caller looks into it
        set_element(factors, n - 1, n - 1, constant(0))
        return False
    cdef View given = View(member, call.layout.rows[0], call.layout.cols[0], REAL_BYTES)
    cdef bint redone = for_det and may_underflow(given, n)
    if redone:
        copy_band(factors, given, n, n, -n, n)
        eliminate_without_underflow(factors, n)
    cdef Py_ssize_t sound = steps_before_infinity(factors, n)
    if first_zero(factors, sound):
        return redone
    k = first_dependent_column(Matrix(member, n, given.row, given.col, REAL_BYTES, COMPLEX), call.team)
    if k == NO_MEMORY:
        call.out_of_memory = True
    elif k < n:
        zero_pivot(factors, n, k, room)
    elif sound < n and is_finite(given, n):
        for k in range(sound + for_det, n):
            set_element(factors, k, k, not_a_number())
    return redone


cdef void review_lanes(Group* group, bint for_det) noexcept nogil:
    cdef Py_ssize_t n = group.call.layout.n, line, k
    cdef const Lines* members = group.lines
    cdef char* member
    cdef View factors = lane_view(group.a, lane_ld(n))
    cdef unsigned doubted = lanes_in_doubt(factors, n, True, group.spare)
    for line in range(members.count):
        member = members.base + members.offsets[line]
        if doubted >> line & 1 and review(group.call, member, factors, for_det, group.spare):
            for k in range(n):
                (<real*>(<plane*>group.extra + k))[line] = k
        factors.data += REAL_BYTES

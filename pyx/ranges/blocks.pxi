# The points of a range, a block at a time, in loops that the compiler vectorises. cuda/ranges has their twin.

from libc.math cimport M_PI, copysign, cos, exp, fabs, floor, fma, fmod, ilogb, isfinite, ldexp, log, pow, sin
from libc.stdint cimport int64_t, uint64_t

cdef enum:
    BLOCK = 256  # points

cdef struct Number:
    # A whole number too long for a double is known by its rounded value and its low 64 bits together.
    double real, imag
    uint64_t bits
    bint whole

cdef struct Line:
    # Point i is (origin + i * step) * scale. Every rounding in that is monotonic, and the bits are NumPy's.
    double start, stop, origin, step, scale
    int64_t divisions
    bint finite

cdef struct Stairs:
    # Point i is start + i * quotient + i * remainder // divisions, exactly.
    uint64_t start, quotient
    int64_t remainder, divisions

cdef struct Powers:
    # Exponents are grouped in cells, whose width is a power of two. A point is `pow` at the low edge of its
    # cell, times a short series. So whole exponents need no series, and the points cannot step backwards.
    double base, log_base, width, denominator, start, stop, first, last
    bint in_cells


cdef inline Number rounded_down(double value) noexcept nogil:
    cdef double whole = floor(value), size = fabs(whole)
    cdef uint64_t bits = 0
    if size < ldexp(1, 64):
        bits = <uint64_t>size
    elif isfinite(size):
        bits = <uint64_t>fmod(size, ldexp(1, 64))
    return Number(whole, 0, -bits if whole < 0 else bits, whole == value and isfinite(value))


cdef Line make_line(double start, double stop, int64_t divisions) noexcept nogil:
    cdef double span = stop - start, scale = 1
    if not isfinite(span):
        scale = 2
    elif span != 0 and fabs(span) < ldexp(1, -900):  # a subnormal step would be too coarse
        scale = ldexp(1, -200)
    return Line(
        start, stop, start / scale, (stop / scale - start / scale) / divisions, scale, divisions,
        isfinite(start) and isfinite(stop),
    )


cdef void fill_line(const Line* line, int64_t first, int count, double* points) noexcept nogil:
    cdef double origin = line.origin, step = line.step, scale = line.scale, offset = first
    cdef int index
    if line.finite:
        for index in range(count):
            points[index] = ((offset + index) * step + origin) * scale
    else:
        for index in range(count):
            points[index] = unbounded_point(line, first + index)
    set_ends(line, line.start, line.stop, first, count, points)


cdef inline void set_ends(
    const Line* line, double start, double stop, int64_t first, int count, double* points
) noexcept nogil:
    if first == 0:
        points[0] = start
    if first + count - 1 == line.divisions:
        points[count - 1] = stop


cdef double unbounded_point(const Line* line, int64_t index) noexcept nogil:
    """The limit of the point as the infinite endpoints are approached."""
    if line.start != -line.stop:
        return line.start + line.stop
    if 2 * index == line.divisions:
        return 0
    return line.start if 2 * index < line.divisions else line.stop


cdef Stairs make_stairs(Number start, Number stop, int64_t divisions) noexcept nogil:
    # The span may need more than 64 bits, but what an estimate of the quotient leaves over does not.
    cdef uint64_t estimate = rounded_down((stop.real - start.real) / divisions).bits
    cdef int64_t left = <int64_t>(stop.bits - start.bits - estimate * <uint64_t>divisions)
    cdef int64_t carry = left // divisions - (left % divisions < 0)
    return Stairs(start.bits, estimate + <uint64_t>carry, left - carry * divisions, divisions)


cdef inline uint64_t stair(const Stairs* stairs, int64_t index, int64_t* left) noexcept nogil:
    """The point, and in `left` the remainder of its division."""
    cdef int64_t carry = <int64_t>(<double>index * stairs.remainder / stairs.divisions)  # at most 1 off
    left[0] = <int64_t>(<uint64_t>index * <uint64_t>stairs.remainder - <uint64_t>carry * <uint64_t>stairs.divisions)
    cdef int64_t correction = (left[0] >= stairs.divisions) - (left[0] < 0)
    left[0] -= correction * stairs.divisions
    return stairs.start + <uint64_t>index * stairs.quotient + <uint64_t>(carry + correction)


cdef Powers make_powers(double base, Line* exponents, bint for_integers) noexcept nogil:
    """For integers, the exponents become numerators, so that no rounding hides a whole one or blurs a large one."""
    cdef double start = exponents.start, stop = exponents.stop, divisions = exponents.divisions
    cdef Powers powers = Powers(base, log(base), 1, 1, start, stop, pow(base, start), pow(base, stop), False)
    if exponents.finite and isfinite(powers.log_base) and base != 1:
        powers.width = ldexp(1, -5 - ilogb(powers.log_base))  # powers grow by about 1/16 at most within a cell
        powers.width = copysign(min(powers.width, max(1.0, ldexp(powers.width, -30))), powers.log_base)
        # A cell costs as much as a few calls of pow.
        powers.in_cells = for_integers or 4 * fabs(exponents.step * exponents.scale) < fabs(powers.width)
    if for_integers and isfinite(2 * (fabs(start) + fabs(stop)) * divisions):
        powers.denominator = divisions
        exponents[0] = Line(
            start * divisions, stop * divisions, start * divisions, stop - start, 1, exponents.divisions, True
        )
    return powers


cdef void fill_powers(
    const Powers* powers, const Line* exponents, int64_t first, int count, double* points
) noexcept nogil:
    cdef int index, done = 0
    fill_line(exponents, first, count, points)
    if powers.in_cells:
        while done < count:
            done += raise_within_cell(powers, count - done, points + done)
        if powers.denominator > 1:
            refine_powers(powers, exponents, first, count, points)
    else:
        for index in range(count):
            points[index] = pow(powers.base, points[index] / powers.denominator)
    set_ends(exponents, powers.first, powers.last, first, count, points)


cdef inline double cell_of(const Powers* powers, double numerator) noexcept nogil:
    return floor(numerator / powers.denominator / powers.width)


cdef int raise_within_cell(const Powers* powers, int count, double* points) noexcept nogil:
    """Turn the leading exponents that share a cell into powers, and return how many they are."""
    cdef double cell = cell_of(powers, points[0])
    cdef int index, inside = 1, middle
    if cell_of(powers, points[count - 1]) == cell:
        inside = count
    while inside < count:
        middle = (inside + count) // 2
        if cell_of(powers, points[middle]) == cell:
            inside = middle + 1
        else:
            count = middle
    cdef double edge = cell * powers.width, anchor = pow(powers.base, edge)
    cdef double least = min(powers.first, powers.last)
    cdef double most = min(pow(powers.base, edge + powers.width), max(powers.first, powers.last))
    cdef double origin = edge * powers.denominator, rate = powers.log_base / powers.denominator, x, power
    for index in range(count):
        x = (points[index] - origin) * rate
        power = 1 / 720.0 + x * (1 / 5040.0 + x * (1 / 40320.0 + x * (1 / 362880.0)))
        power = x + x * x * (1 / 2.0 + x * (1 / 6.0 + x * (1 / 24.0 + x * (1 / 120.0 + x * power))))
        power = anchor + anchor * power
        power = power if power < most else most  # also where an infinite anchor gave NaN
        points[index] = power if power > least else least
    return count


cdef void refine_powers(
    const Powers* powers, const Line* numerators, int64_t first, int count, double* points
) noexcept nogil:
    """Make up for the rounding of numerators, which a large power magnifies. One that came out whole stays so."""
    cdef double start = powers.start, stop = powers.stop, divisions = powers.denominator, offset = first
    cdef double origin = numerators.origin, step = numerators.step, rate = powers.log_base / divisions
    cdef double most = max(powers.first, powers.last), ahead, behind, numerator, x, y, y_part, lost
    cdef int index
    for index in range(count):
        behind, ahead = offset + index, divisions - (offset + index)
        numerator, x, y = behind * step + origin, start * ahead, stop * behind
        y_part = (x + y) - x
        lost = (x + y - numerator) + ((x - (x + y - y_part)) + (y - y_part))
        lost += fma(start, ahead, -x) + fma(stop, behind, -y)
        lost = 0 if floor(numerator / divisions) * divisions == numerator else lost
        x = points[index] + points[index] * (lost * rate)
        points[index] = x if x < most else most


cdef uint64_t whole_power(uint64_t base, uint64_t exponent) noexcept nogil:
    cdef uint64_t power = 1
    while exponent:
        if exponent & 1:
            power *= base
        base, exponent = base * base, exponent >> 1
    return power


cdef inline void rotate(double base, double log_size, double x, double y, double* real, double* imag) noexcept nogil:
    """From |base| ** x in `real`, to base ** (x + iy)."""
    cdef double size = real[0], angle = y * log_size if y != 0 and size != 0 else 0
    if base < 0 and y == 0 and x == floor(x):
        size = -size if fabs(fmod(x, 2)) == 1 else size
    elif base < 0:
        size, angle = size * exp(-M_PI * y), y * log_size + M_PI * fmod(x, 2)
        if y != 0 and (size == 0 or not isfinite(size)):  # one factor may leave the range, and the product not
            size = exp(x * log_size - M_PI * y)
    if angle == 0:
        real[0], imag[0] = size, 0
    else:
        real[0], imag[0] = size * cos(angle), size * sin(angle)

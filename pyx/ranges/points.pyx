# Built for each instruction set.
"""Writes `linspace` and `logspace` in one pass: each block of points is made in L1, narrowed, and stored."""

cimport numpy as cnp
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from libc.math cimport copysign, fabs, floor, ldexp
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from pyx.core.loops cimport pieces
from pyx.core.specs cimport clipped
from pyx.runtime.allocator cimport empty
from pyx.runtime.pool cimport run

cnp.import_array()

include "blocks.pxi"

cdef enum:
    LARGEST_SHARE = 1 << 20  # points; spans a few huge pages, so that threads seldom fault on the same one

cdef union Word:
    double real
    uint64_t bits

cdef struct Range:
    Number start, stop, base
    Line real, imag
    Stairs stairs
    Powers powers
    bint of_powers, on_stairs
    char kind  # of the dtype
    int itemsize
    int64_t count, share
    char* out
    Py_ssize_t stride
    bint direct  # `out` is dense and aligned


cdef class Points:
    """The kernel of an elastic operation. The operands are start, stop, and the base if there is one."""

    cdef object problem
    cdef cnp.dtype dtype
    cdef bint of_powers, endpoint
    cdef char kind
    cdef int itemsize, threads
    cdef int64_t worth_a_thread

    def __init__(self, problem, int threads, int64_t worth_a_thread):
        self.problem, self.of_powers, self.endpoint = problem, problem.of_powers, problem.endpoint
        self.dtype, self.kind, self.itemsize = problem.dtype, ord(problem.dtype.kind), problem.dtype.itemsize
        self.threads, self.worth_a_thread = threads, worth_a_thread

    def __call__(self, tuple operands, tuple options, tuple targets):
        cdef Range points
        cdef Py_ssize_t count = clipped(options[0])
        if count < 0:
            return None
        cdef cnp.ndarray out = targets[0] if targets else empty(self.dtype, 1, &count, NULL)
        if out.ndim != 1 or out.shape[0] != count:
            return None
        cdef int workers = max(1, min(self.threads, count // self.worth_a_thread))
        self.prepare(&points, operands, count)
        points.share = (min(count if workers == 1 else count // (4 * workers), LARGEST_SHARE) // BLOCK + 1) * BLOCK
        points.out, points.stride = out.data, out.strides[0]
        points.direct = points.stride == self.itemsize and cnp.PyArray_ISALIGNED(out)
        run(write_share, &points, pieces(count, points.share), workers)
        return (out,)

    def check(self, tuple operands, int64_t count):
        """Raise if a point would not fit, and write nothing."""
        cdef Range points
        self.prepare(&points, operands, count)

    def words(self, str name, operand):
        """An operand in the form that the GPU's kernel takes: its real part, imaginary part, bits and wholeness."""
        cdef Number number = self.read(name, operand)
        return [<int64_t>bits_of(number.real), <int64_t>bits_of(number.imag), <int64_t>number.bits, number.whole]

    cdef int prepare(self, Range* points, tuple operands, int64_t count) except -1:
        cdef int64_t divisions = max(count - self.endpoint, 1)
        cdef bint integers = self.kind == b"i" or self.kind == b"u"
        points.of_powers, points.kind, points.itemsize = self.of_powers, self.kind, self.itemsize
        points.count = count
        points.start, points.stop = self.read("start", operands[0]), self.read("stop", operands[1])
        points.real = make_line(points.start.real, points.stop.real, divisions)
        points.imag = make_line(points.start.imag, points.stop.imag, divisions)
        points.on_stairs = integers and points.start.whole and points.stop.whole and not self.of_powers
        if points.on_stairs:
            points.stairs = make_stairs(points.start, points.stop, divisions)
        if self.of_powers:
            points.base = self.read("base", operands[2])
            base = fabs(points.base.real) if self.kind == b"c" else points.base.real
            points.powers = make_powers(base, &points.real, integers)
        if integers:
            # Sizes are monotonic, and signs at most alternate, so these four are the extremes.
            self.require_fit(points, 0)
            self.require_fit(points, count - 1)
            self.require_fit(points, 1)
            self.require_fit(points, count - 2)
        return 0

    cdef Number read(self, str name, operand) except *:
        cdef Number number
        if isinstance(operand, cnp.ndarray):
            operand = operand.item()
        if isinstance(operand, int):
            try:
                return Number(operand, 0, PyLong_AsUnsignedLongLongMask(operand), True)
            except OverflowError:
                raise OverflowError(f"{self.problem.function}: {name} is an int too large for any dtype") from None
        # By parts: Cython builds a C complex as x + y * I, which loses an infinity and the sign of a zero.
        number = rounded_down(operand.real)
        number.real, number.imag = operand.real, operand.imag
        return number

    cdef int require_fit(self, const Range* points, int64_t index) except -1:
        cdef double value
        if 0 <= index < points.count:
            fill_reals(points, index, 1, &value)
            if not fits(integer_point(points, index, value), self.kind == b"i", 8 * self.itemsize):
                raise self.problem.overflow(index, value)
        return 0


cdef inline uint64_t bits_of(double real) noexcept nogil:
    cdef Word word
    word.real = real
    return word.bits


cdef inline double real_of(uint64_t bits) noexcept nogil:
    cdef Word word
    word.bits = bits
    return word.real


cdef bint fits(Number number, bint is_signed, int width) noexcept nogil:
    cdef double unwrapped = <double><int64_t>number.bits if is_signed else <double>number.bits
    cdef uint64_t above_least = number.bits + (<uint64_t>is_signed << (width - 1))
    return fabs(number.real - unwrapped) < ldexp(1, 62) and above_least >> (width - 1) <= 1


cdef Number integer_point(const Range* points, int64_t index, double value) noexcept nogil:
    """Round a point down. Where more is known about it than a double holds, put that in its bits."""
    cdef Number point = rounded_down(value)
    cdef double numerator, exponent
    cdef int64_t left
    if points.on_stairs:
        point.bits = stair(&points.stairs, index, &left)
    elif not points.of_powers:
        if index == 0 and points.start.whole:
            return points.start
        if index == points.real.divisions and points.stop.whole:
            return points.stop
    elif value == 0 and points.base.real < 0:  # an underflow from below still rounds down to -1
        return rounded_down(copysign(0.5, value))
    elif points.base.whole and fabs(value) >= ldexp(1, 53):
        fill_line(&points.real, index, 1, &numerator)
        exponent = floor(numerator / points.powers.denominator)
        if 0 <= exponent <= 64 and exponent * points.powers.denominator == numerator:
            point.bits = whole_power(points.base.bits, <uint64_t>exponent)
    return point


cdef inline void fill_reals(const Range* points, int64_t first, int count, double* reals) noexcept nogil:
    if points.of_powers:
        fill_powers(&points.powers, &points.real, first, count, reals)
    else:
        fill_line(&points.real, first, count, reals)


cdef void write_share(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef const Range* points = <Range*>context
    cdef int64_t first = item * points.share, end = min(first + points.share, points.count)
    cdef uint64_t[2 * BLOCK] packed
    cdef uint64_t[BLOCK] rises
    cdef int64_t[BLOCK] lefts
    cdef char* target
    cdef int index, count
    if points.on_stairs:
        for index in range(min(BLOCK, end - first)):
            rises[index] = stair(&points.stairs, index, lefts + index) - points.stairs.start
    while first < end:
        count = min(BLOCK, end - first)
        target = points.out + first * points.stride if points.direct else <char*>packed
        if points.on_stairs:
            write_stairs(points, first, count, rises, lefts, target)
        elif points.kind == b"f":
            write_reals(points, first, count, target)
        elif points.kind == b"c":
            write_complex(points, first, count, target)
        else:
            write_rounded(points, first, count, target)
        if not points.direct:
            for index in range(count):
                memcpy(points.out + (first + index) * points.stride, target + index * points.itemsize, points.itemsize)
        first += count


cdef void write_stairs(
    const Range* points, int64_t first, int count, const uint64_t* rises, const int64_t* lefts, char* target
) noexcept nogil:
    """Every block climbs as the first one does, and one higher where the two remainders add up to a whole."""
    cdef uint64_t[BLOCK] integers
    cdef int64_t left
    cdef uint64_t base = stair(&points.stairs, first, &left)
    cdef int64_t room = points.stairs.divisions - 1 - left
    cdef int index
    for index in range(count):
        integers[index] = base + rises[index] + (<uint64_t>(room - lefts[index]) >> 63)
    store_integers(integers, count, points.itemsize, target)


cdef void write_rounded(const Range* points, int64_t first, int count, char* target) noexcept nogil:
    cdef double[BLOCK] reals
    cdef uint64_t[BLOCK] integers
    cdef double shift = ldexp(3, 51), nearest  # adding it leaves the nearest integer in the low bits
    cdef int index
    fill_reals(points, first, count, reals)
    if max(fabs(reals[0]), fabs(reals[count - 1])) < ldexp(1, 51) and not (points.of_powers and points.base.real < 0):
        for index in range(count):
            nearest = reals[index] + shift
            integers[index] = bits_of(nearest) - bits_of(shift) - (nearest - shift > reals[index])
    else:
        for index in range(count):
            integers[index] = integer_point(points, first + index, reals[index]).bits
    store_integers(integers, count, points.itemsize, target)


cdef void write_reals(const Range* points, int64_t first, int count, char* target) noexcept nogil:
    cdef double[BLOCK] reals
    cdef int index
    fill_reals(points, first, count, <double*>target if points.itemsize == 8 else <double*>reals)
    if points.itemsize == 4:
        for index in range(count):
            (<float*>target)[index] = <float>reals[index]
    elif points.itemsize == 2:
        for index in range(count):
            (<uint16_t*>target)[index] = half_bits(reals[index])


cdef void write_complex(const Range* points, int64_t first, int count, char* target) noexcept nogil:
    cdef double[BLOCK] reals, imags, exponents
    cdef double base, log_size
    cdef int index
    fill_reals(points, first, count, reals)
    if bits_of(points.start.imag) or bits_of(points.stop.imag):
        fill_line(&points.imag, first, count, imags)
    else:
        memset(imags, 0, count * sizeof(double))
    if points.of_powers and (points.base.real < 0 or points.start.imag != 0 or points.stop.imag != 0):
        base, log_size = points.base.real, points.powers.log_base
        fill_line(&points.real, first, count, exponents)
        for index in range(count):
            rotate(base, log_size, exponents[index], imags[index], reals + index, imags + index)
    if points.itemsize == 8:
        for index in range(count):
            (<float*>target)[2 * index], (<float*>target)[2 * index + 1] = <float>reals[index], <float>imags[index]
    else:
        for index in range(count):
            (<double*>target)[2 * index], (<double*>target)[2 * index + 1] = reals[index], imags[index]


cdef inline void store_integers(const uint64_t* integers, int count, int itemsize, char* target) noexcept nogil:
    cdef int index
    if itemsize == 1:
        for index in range(count):
            (<uint8_t*>target)[index] = <uint8_t>integers[index]
    elif itemsize == 2:
        for index in range(count):
            (<uint16_t*>target)[index] = <uint16_t>integers[index]
    elif itemsize == 4:
        for index in range(count):
            (<uint32_t*>target)[index] = <uint32_t>integers[index]
    else:
        for index in range(count):
            (<uint64_t*>target)[index] = integers[index]


cdef inline uint16_t half_bits(double real) noexcept nogil:
    """The nearest float16, in one rounding: adding 2 ** 42 times a number's power of two leaves 10 of its bits."""
    cdef double size = 65536 if fabs(real) > 65536 else fabs(real)
    cdef uint64_t exponent = bits_of(size if size > ldexp(1, -14) else ldexp(1, -14)) >> 52
    cdef uint64_t shift = (exponent + 42) << 52
    cdef uint64_t half = ((exponent - 1009) << 10) + bits_of(size + real_of(shift)) - shift
    return <uint16_t>((half if real == real else 0x7E00) | (bits_of(real) >> 48 & 0x8000))

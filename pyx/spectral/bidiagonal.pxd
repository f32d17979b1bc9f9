# The singular values of real upper bidiagonal matrices, one to a lane, by implicit QR (LAPACK's bdsqr).
#
# Each lane sweeps its own lowest block that has not split, with its own shift. Outside that block its rotations are the
# identity, so its bits do not depend on the other lanes, but for the signs of zeros.

from libc.math cimport INFINITY, NAN

from pyx.drivers.body cimport MOST_GROUPS
from pyx.simd.numbers cimport EXPONENT_BIAS, FRACTION_BITS, absolute, power_bits
from pyx.simd.vector cimport (
    PLANES, choose, greater, lanes_of, larger, mask, multiply_add, multiply_subtract, plane, smaller, splat,
    square_root, vec,
)
from pyx.spectral.rotations cimport Rotation, rotate_columns

cdef enum:
    SWEEPS_PER_VALUE = 40  # two are usual

cdef struct Bidiagonal:
    # Its largest entry is near 1. Each array has room for n.
    plane* d
    plane* e
    # The left and the right singular vectors, or null. They are real, so each plane of a vec holds a row of its own.
    vec* vectors[2]
    # The sweep under way:
    Rotation* turns[2]
    mask* inside  # whether e[k] belongs to the block
    Py_ssize_t first, stop  # the steps that any lane takes
    mask unshifted
    plane offset  # shift^2 / d, for the block's first d
    plane f, g  # the next rotation turns (f, g) into (r, 0)
    plane diagonal, beside  # of the row that the bulge has reached
    plane unturned  # its diagonal element before the last rotation of rows, which may have made the row underflow


cdef inline Py_ssize_t packed_rows(Py_ssize_t n) noexcept nogil:
    return (n + PLANES - 1) // PLANES


cdef inline plane* packed_entry(vec* vectors, Py_ssize_t n, size_t i, Py_ssize_t j) noexcept nogil:
    return <plane*>(vectors + i // PLANES * n + j) + i % PLANES


cdef inline plane along(Rotation turn, plane a, plane b) noexcept nogil:
    return multiply_add(turn.cosine, a, turn.sine * b)


cdef inline plane across(Rotation turn, plane a, plane b) noexcept nogil:
    return multiply_subtract(turn.sine, a, turn.cosine * b)


cdef inline Rotation rotation(mask wanted, plane f, plane g) noexcept nogil:
    """A pair whose squares underflow is negligible, and is left alone."""
    cdef plane square = multiply_add(f, f, g * g)
    wanted = wanted & greater(square, power_bits(4))
    cdef plane inverse = splat(1) / square_root(choose(wanted, square, splat(1)))
    return Rotation(choose(wanted, f * inverse, splat(1)), choose(wanted, g * inverse, splat(0)))


cdef inline plane wilkinson_shift(plane first, plane beside, plane last) noexcept nogil:
    """The singular value of [[first, beside], [0, last]] that is nearer to `last`. Those two are not negative."""
    cdef plane square = beside * beside, total = first + last, gap = first - last
    cdef plane large = square_root(multiply_add(total, total, square)) + square_root(multiply_add(gap, gap, square))
    large = large * splat(0.5)
    return choose(greater(splat(0), multiply_add(total, gap, square)), large, first * last / large)


cdef inline mask plan_sweep(Bidiagonal* b) noexcept nogil:
    """Clear the negligible e, and find each lane's block. Return the lanes that have one."""
    cdef Py_ssize_t top = b.stop, first = top, stop = 0, k
    cdef plane eps = power_bits(EXPONENT_BIAS - FRACTION_BITS - 1), floor = power_bits(EXPONENT_BIAS * 3 // 4 + 2)
    cdef plane zero = splat(0), one = splat(1), below = absolute(b.d[top]), above, size, start = one
    cdef plane corner_first = one, corner_beside = one, corner_last = one, least = splat(INFINITY), most = zero
    cdef mask found = greater(zero, zero), inside = found, live, ends
    for k in reversed(range(top)):
        above, size = absolute(b.d[k]), absolute(b.e[k])
        live = greater(size, multiply_add(eps, above + below, floor))
        b.e[k] = choose(live, b.e[k], zero)
        ends = live & ~found
        found, inside = found | live, ends | inside & live
        corner_first, corner_last = choose(ends, above, corner_first), choose(ends, below, corner_last)
        corner_beside, start = choose(ends, size, corner_beside), choose(inside, b.d[k], start)
        least = choose(inside, smaller(least, above), least)
        most = choose(inside, larger(most, larger(above, size)), most)
        b.inside[k], below = inside, above
        if lanes_of(inside):
            first, stop = k, max(stop, k + 1)
    b.first, b.stop = first, stop
    # A shift cannot get past a zero on the diagonal, whereas one sweep without a shift splits the zero off.
    b.unshifted = greater(eps * larger(most, corner_last), least)
    size = wilkinson_shift(corner_first, corner_beside, corner_last)
    b.offset = choose(b.unshifted, zero, size * size / choose(b.unshifted, one, start))
    return found


cdef inline void turn_columns(Bidiagonal* b, Py_ssize_t k, bint is_first) noexcept nogil:
    """Without a shift the rotation comes from row k, as in Demmel and Kahan's sweep, and else from the row above."""
    cdef mask inside = b.inside[k], by_row = inside if is_first else inside & (b.unshifted | ~b.inside[k - 1])
    cdef plane d = b.diagonal, e = b.beside, next = b.d[k + 1]
    cdef Rotation turn = rotation(inside, choose(by_row, b.unturned - b.offset, b.f), choose(by_row, b.e[k], b.g))
    if not is_first:
        b.e[k - 1] = along(turn, b.f, b.g)
    b.turns[1][k] = turn
    b.f, b.g, b.diagonal = along(turn, d, e), turn.sine * next, turn.cosine * next
    b.beside = choose(inside & b.unshifted, splat(0), across(turn, d, e))


cdef inline void turn_rows(Bidiagonal* b, Py_ssize_t k) noexcept nogil:
    cdef plane d = b.diagonal, e = b.beside, next = b.e[k + 1]
    cdef Rotation turn = rotation(b.inside[k], b.f, b.g)
    b.d[k], b.turns[0][k] = along(turn, b.f, b.g), turn
    b.f, b.g = along(turn, e, d), turn.sine * next
    b.diagonal, b.beside, b.unturned = across(turn, e, d), turn.cosine * next, d


cdef inline void diagonalise(Bidiagonal* matrices, Py_ssize_t groups, Py_ssize_t n) noexcept nogil:
    """A step waits on two roots and two divisions, so the groups take each in turn. The d come unsorted and signed."""
    cdef (Bidiagonal*)[MOST_GROUPS] busy
    cdef Bidiagonal* b
    cdef Py_ssize_t first, stop, count, g, k, done
    cdef mask unfinished
    for g in range(groups):
        busy[g], matrices[g].stop, matrices[g].e[n - 1] = matrices + g, n - 1, splat(0)
    for done in range(SWEEPS_PER_VALUE * n + 1):
        first, stop, count = n, 0, 0
        for g in range(groups):
            b = busy[count] = busy[g]
            unfinished = plan_sweep(b)
            first, stop, count = min(first, b.first), max(stop, b.stop), count + (b.stop > 0)
            if done == SWEEPS_PER_VALUE * n:  # no such matrix is known, but it must not pass for converged
                b.d[0], count = choose(unfinished, splat(NAN), b.d[0]), 0
        if not count:
            return
        groups = count
        for b in busy[:groups]:
            b.f, b.g, b.beside = splat(0), splat(0), b.e[b.first]
            b.diagonal = b.unturned = b.d[b.first]
        for k in range(first, stop):
            for b in busy[:groups]:
                if b.first <= k < b.stop:
                    turn_columns(b, k, k == b.first)
            for b in busy[:groups]:
                if b.first <= k < b.stop:
                    turn_rows(b, k)
        for b in busy[:groups]:
            b.e[b.stop - 1], b.d[b.stop] = b.f, b.diagonal
            for k in range(2 if b.vectors[0] != NULL else 0):
                rotate_columns(b.vectors[k] + b.first, n, packed_rows(n), b.turns[k] + b.first, b.stop - b.first)

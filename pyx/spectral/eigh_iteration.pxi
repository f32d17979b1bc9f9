# The QR iteration on real symmetric tridiagonal matrices. Each lane works on its own last unreduced block, with its own
# shift. That is subtracted explicitly, as in EISPACK's tql2, so a sweep can start and end anywhere without a branch.

from pyx.drivers.body cimport Interleaved
from pyx.simd.vector cimport (
    as_bits, as_plane, choose, equal, greater, lanes_of, mask, multiply_add, multiply_subtract, plane, splat,
    square_root,
)
from pyx.spectral.rotations cimport Rotation, couples, rotate_columns

cdef enum:
    SWEEPS_PER_VALUE = 30  # as in LAPACK; about two are usual

cdef struct Tridiagonal:
    plane* diagonal
    plane* beside  # element i couples rows i and i + 1
    Rotation* sweep
    Py_ssize_t last  # from this row on, all lanes have converged
    plane shift, pivot


cdef inline void prepare_sweep(Tridiagonal* t) noexcept nogil:
    """Deflate, and take Wilkinson's shift. The sines get the block's off-diagonal elements, and 0 outside it."""
    cdef plane* d = t.diagonal
    cdef plane zero = splat(0), above = zero, corner = zero, square = splat(1), element
    cdef mask found = greater(zero, zero), closed = found, coupled, is_first
    cdef Py_ssize_t i, last = 0
    for i in reversed(range(t.last)):
        element = t.beside[i]
        coupled = couples(element * element, d[i], d[i + 1])
        t.beside[i], t.sweep[i].sine = choose(coupled, element, zero), choose(coupled & ~closed, element, zero)
        is_first = coupled & ~found
        above, corner = choose(is_first, d[i], above), choose(is_first, d[i + 1], corner)
        square = choose(is_first, element * element, square)
        closed, found = closed | found & ~coupled, found | coupled
        last += lanes_of(found) != 0
    cdef plane half_gap = splat(0.5) * (above - corner), radius = square_root(multiply_add(half_gap, half_gap, square))
    t.shift = corner - square / (half_gap + as_plane(as_bits(radius) | as_bits(half_gap) & as_bits(splat(-0.0))))
    t.last, t.pivot = last, d[0] - t.shift


cdef inline void sweep_step(Tridiagonal* t, Py_ssize_t i) noexcept nogil:
    """Make rotation i, and finish row i. Before the first rotation lies the identity."""
    cdef Rotation before = t.sweep[i - 1]
    cdef plane element = t.sweep[i].sine, pivot = t.pivot, below = t.diagonal[i + 1] - t.shift
    cdef mask idle = equal(element, splat(0)), was_idle = equal(before.sine, splat(0))
    cdef plane run = choose(idle, splat(1), pivot), square = multiply_add(run, run, element * element)
    cdef plane inverse = splat(1) / square_root(square), c = run * inverse, s = element * inverse
    cdef plane turned = before.cosine * element
    t.pivot = multiply_subtract(element, turned, run * below) * inverse
    t.sweep[i] = Rotation(c, s)
    t.beside[i - 1] = choose(was_idle, t.beside[i - 1], before.sine * choose(idle, pivot, square * inverse))
    t.diagonal[i] = choose(
        idle & was_idle, t.diagonal[i],
        multiply_add(s, multiply_add(c, turned, s * below), before.cosine * pivot) + t.shift,
    )


cdef inline void end_sweep(Tridiagonal* t) noexcept nogil:
    cdef Rotation before = t.sweep[t.last - 1]
    cdef mask was_idle = equal(before.sine, splat(0))
    t.beside[t.last - 1] = choose(was_idle, t.beside[t.last - 1], before.sine * t.pivot)
    t.diagonal[t.last] = choose(was_idle, t.diagonal[t.last], before.cosine * t.pivot + t.shift)


cdef void iterate(Tridiagonal* each, Interleaved vectors, Py_ssize_t n, Py_ssize_t ld, bint rotates) noexcept nogil:
    """A step waits on a square root and a division, so the groups take each in turn."""
    cdef Py_ssize_t sweep, group, i, longest
    for sweep in range(SWEEPS_PER_VALUE * n):
        longest = 0
        for group in range(vectors.groups):
            prepare_sweep(each + group)
            longest = max(longest, each[group].last)
        if not longest:
            return
        for i in range(longest):
            for group in range(vectors.groups):
                if i < each[group].last:
                    sweep_step(each + group, i)
        for group in range(vectors.groups):
            if each[group].last:
                end_sweep(each + group)
                if rotates:
                    rotate_columns(vectors.a + group * vectors.spacing, ld, n, each[group].sweep, each[group].last)

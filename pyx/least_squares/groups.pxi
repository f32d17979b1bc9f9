# The body for a member in each lane. After a group's taus comes the factor that undoes its scaling.
# Uses: systems.pxi

from libc.math cimport INFINITY

from pyx.core.loops cimport MAX_ARRAYS, Layout, offset_of
from pyx.drivers.body cimport Group, Interleaved, lane_ld
from pyx.drivers.drivers cimport load_groups, load_lanes, store_lanes
from pyx.drivers.readahead cimport Readahead
from pyx.qr.householder cimport plus_inner, plus_square, sum_of_squares
from pyx.qr.lanes cimport apply_q, factor_lanes
from pyx.qr.scaling cimport scale_lanes
from pyx.runtime.call cimport Call
from pyx.simd.blocks cimport transfer
from pyx.simd.lanes cimport DOTS, conjugate_all, fill_identity, subtract_dots, transpose_vecs, vectors
from pyx.simd.numbers cimport (
    COMPLEX, conjugate, constant, everywhere, make, minus_product, pick, power_bits, scaled,
)
from pyx.simd.transposes cimport store_integers, store_reals
from pyx.simd.vector cimport choose, equal, greater, lane, mask, plane, rarely, splat, vec
from pyx.simd.views cimport vec_rows
from pyx.spectral.bidiagonal cimport Bidiagonal
from pyx.spectral.svd_lanes cimport Reduction, decompose, prepare, singular_vectors, svd_vecs

cdef enum:
    LANE_COLUMNS = 8  # at a time

cdef struct Factors:
    System s
    vec* f
    vec* taus
    Py_ssize_t ld
    vec* inverses  # of R's diagonal
    vec* c  # some right-hand sides, which become solutions
    plane undo, rank
    mask is_regular
    # Unless all lanes are regular, the triangle that is solved with is `first` S `second`^H.
    vec* first
    vec* second
    vec* spare
    const plane* values
    plane cutoff


cdef Py_ssize_t group_vecs(const Call* call) noexcept nogil:
    cdef System s = system_of(call)
    return max(s.k + (s.rows + s.k) * LANE_COLUMNS + 3 * s.k * s.k + svd_vecs(s.k), s.is_wide * s.rows * s.k)


cdef inline Py_ssize_t leading(System s) noexcept nogil:
    return s.k if s.is_wide else lane_ld(s.k)


cdef void factor_groups(Group* groups, Interleaved matrices, Readahead* ahead) noexcept nogil:
    cdef System s = system_of(groups.call)
    cdef Py_ssize_t index
    if s.is_wide:
        for index in range(matrices.groups):
            load_lanes(groups + index, 0, 0, s.k, s.rows, groups.x, s.rows)
            transpose_vecs(groups[index].a, s.k, groups.x, s.rows, s.k, s.rows)
    else:
        load_groups(groups, matrices, ahead)
    factor_lanes(matrices, leading(s), s.rows, s.k, REACH, ahead)


cdef void substitute(const Factors* qr, bint transposed, Py_ssize_t size, vec* x, Py_ssize_t width) noexcept nogil:
    """With the leading `size` rows of R, or of its transpose."""
    cdef Py_ssize_t step, i, j, start
    for step in range(size):
        i = step if transposed else size - 1 - step
        start = 0 if transposed else i + 1
        subtract_dots(
            width, True, vectors(x + i * width, 1, 0),
            vectors(qr.f + i, 0, qr.ld) if transposed else vectors(qr.f + i * qr.ld + start, 0, 1),
            vectors(x + start * width, 1, width), step, NULL,
        )
        for j in range(width):
            x[i * width + j] = scaled(x[i * width + j], qr.inverses[i].re)


cdef void test_rank(Factors* qr) noexcept nogil:
    """A member that is not finite passes, as its results will be NaN."""
    cdef Py_ssize_t k = qr.s.k, i, width
    cdef plane squares = splat(0), inverse_squares = splat(0)
    for i in range(k):
        qr.inverses[i].re = splat(1) / qr.f[i * (qr.ld + 1)].re
        squares = squares + sum_of_squares(qr.f + i * (qr.ld + 1), 1, k - i)
    for i from 0 <= i < k by DOTS:
        width = min(k - i, <Py_ssize_t>DOTS)
        fill_identity(qr.c, i + width, i, width)
        substitute(qr, False, i + width, qr.c, width)
        inverse_squares = inverse_squares + sum_of_squares(qr.c, 1, (i + width) * width)
    cdef mask is_finite = equal(qr.undo, qr.undo)
    qr.is_regular = has_full_rank(squares, choose(is_finite, inverse_squares, splat(0)), qr.s.rtol)
    qr.rank = choose(is_finite, splat(k), splat(0))


cdef void decompose_triangle(Factors* qr) noexcept nogil:
    cdef Py_ssize_t k = qr.s.k, i, j
    cdef vec* r = qr.spare + k * LANE_COLUMNS
    cdef vec* u = r + k * k
    cdef vec* v = u + k * k
    cdef Reduction reduction
    cdef Bidiagonal b
    for i in range(k):
        for j in range(k):  # zeros cost the regular lanes no iterations
            r[i * k + j] = constant(0) if j < i else pick(qr.is_regular, constant(0), qr.f[i * qr.ld + j])
    prepare(&reduction, &b, v + k * k, vectors(r, 1, k), k, k, True)
    decompose(&reduction, &b, 1, k, k)
    for i in range(2):
        singular_vectors(&reduction, &b, i, vectors(v if i else u, 1, k), k, k)
    conjugate_all(v, COMPLEX * k * k)
    qr.first, qr.second = v if qr.s.adjoint else u, u if qr.s.adjoint else v
    qr.values, qr.cutoff = b.d, b.d[0] * splat(qr.s.rtol)
    for i in range(k):
        qr.rank = qr.rank - choose(qr.is_regular | greater(b.d[i], qr.cutoff), splat(0), splat(1))


cdef void solve_by_svd(const Factors* qr, Py_ssize_t width, plane* residuals) noexcept nogil:
    """The regular lanes keep their substitution. The parts along the values that count as 0 are residuals."""
    cdef Py_ssize_t k = qr.s.k, i, j, l
    cdef vec total
    cdef mask counts
    for i in range(k):
        counts = greater(qr.values[i], qr.cutoff)
        for j in range(width):
            total = constant(0)
            for l in range(k):
                total = plus_inner(total, qr.first[l * k + i], qr.c[l * width + j])
            residuals[j] = choose(counts | qr.is_regular, residuals[j], plus_square(residuals[j], total))
            total = make(total.re / -qr.values[i], total.im / -qr.values[i])
            qr.spare[i * width + j] = pick(counts, total, constant(0))
    substitute(qr, qr.s.adjoint, k, qr.c, width)
    for i in range(k):
        for j in range(width):
            total = constant(0)
            for l in range(k):
                total = minus_product(total, qr.second[i * k + l], qr.spare[l * width + j])
            qr.c[i * width + j] = pick(qr.is_regular, qr.c[i * width + j], total)


cdef void reflect_columns(const Factors* qr, bint adjoint, Py_ssize_t width) noexcept nogil:
    apply_q(adjoint, qr.f, qr.ld, qr.s.rows, qr.s.k, qr.taus, qr.c, width)


cdef void solve_columns(const Factors* qr, Py_ssize_t width, plane* residuals) noexcept nogil:
    cdef Py_ssize_t k = qr.s.k, rows = qr.s.rows, j
    if not qr.s.adjoint:
        reflect_columns(qr, True, width)
    for j in range(width):
        residuals[j] = sum_of_squares(qr.c + k * width + j, width, 0 if qr.s.adjoint else rows - k)
    if rarely(not everywhere(qr.is_regular)):
        solve_by_svd(qr, width, residuals)
    else:
        substitute(qr, qr.s.adjoint, k, qr.c, width)
    if qr.s.adjoint:
        for j in range(k * width, rows * width):
            qr.c[j] = constant(0)
        reflect_columns(qr, False, width)
        conjugate_all(qr.c, COMPLEX * rows * width)


cdef void store_pseudoinverse(Group* group, const Factors* qr) noexcept nogil:
    cdef const Layout* layout = &group.call.layout
    cdef Py_ssize_t k = qr.s.k, rows = qr.s.rows, first, width, j
    cdef Py_ssize_t row = layout.rows[qr.s.x_array], col = layout.cols[qr.s.x_array]
    cdef plane factor = splat(1) / qr.undo
    cdef plane[LANE_COLUMNS] residuals
    for first from 0 <= first < k by LANE_COLUMNS:
        width = min(k - first, <Py_ssize_t>LANE_COLUMNS)
        fill_identity(qr.c, k, first, width)
        solve_columns(qr, width, residuals)
        for j in range(rows * width):
            qr.c[j] = scaled(qr.c[j], factor)
        if qr.s.is_wide:
            store_lanes(group, qr.s.x_array, first * col, rows, width, qr.c, width)
        for j in range(0 if qr.s.is_wide else width):
            transfer(True, &group.lines[qr.s.x_array], (first + j) * row, col, rows, vec_rows(qr.c + j, width))


cdef bint solve_some(Group* group, const Factors* qr, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    """Return whether all of them are finite."""
    cdef const Layout* layout = &group.call.layout
    cdef plane[LANE_COLUMNS] residuals, undo
    cdef plane factor, rest, inverse = splat(1) / qr.undo
    cdef Py_ssize_t i, j, offset
    cdef mask fits
    cdef bint is_finite = True
    load_lanes(group, B_ARRAY, first and offset_of(&layout.columns, B_ARRAY, first), layout.m, width, qr.c, width)
    conjugate_all(qr.c, COMPLEX * qr.s.adjoint * layout.m * width)
    for j in range(width):
        undo[j] = scale_lanes(qr.c + j, width, layout.m, 1, REACH)
    solve_columns(qr, width, residuals)
    for j in range(width):
        factor = undo[j] * inverse  # if it leaves the range, both point the same way, and may come in turn
        fits = greater(factor, power_bits(1)) & greater(splat(INFINITY), factor)
        factor, rest = choose(fits, factor, undo[j]), choose(fits, splat(1), inverse)
        for i in range(layout.n):
            qr.c[i * width + j] = scaled(scaled(qr.c[i * width + j], factor), rest)
        residuals[j] = residuals[j] * undo[j] * undo[j] + (inverse - inverse)
        is_finite &= everywhere(equal(undo[j], undo[j]))
        offset = offset_of(&layout.columns, RESIDUALS, first + j)
        group.lines[RESIDUALS].base += offset
        store_reals(&group.lines[RESIDUALS], residuals[j])
        group.lines[RESIDUALS].base -= offset
    offset = first and offset_of(&layout.columns, qr.s.x_array, first)
    store_lanes(group, qr.s.x_array, offset, layout.n, width, qr.c, width)
    return is_finite


cdef void store_solutions(Group* group, const Factors* qr) noexcept nogil:
    cdef const Layout* layout = &group.call.layout
    cdef Py_ssize_t extent = layout.columns.extents[layout.columns.depth - 1], first = 0, left = extent, width, index
    cdef bint is_finite = True
    cdef char* data[MAX_ARRAYS]
    cdef int array
    while first < qr.s.columns:
        width = min(<Py_ssize_t>LANE_COLUMNS, left)
        is_finite &= solve_some(group, qr, first, width)
        first, left = first + width, left - width or extent
    for index in range(layout.repeats.count):
        store_integers(&group.lines[RANK], offset_of(&layout.repeats, RANK, index), qr.rank)
    for index in range(0 if is_finite else group.lines[RANK].count):
        for array in range(RANK + 1):
            data[array] = group.lines[array].base + group.lines[array].offsets[index]
        conclude(group.call, data, <int>lane(qr.rank, index))


cdef void solve_in_lanes(Group* group) noexcept nogil:
    cdef Factors qr
    cdef Py_ssize_t i
    qr.s = system_of(group.call)
    qr.f, qr.ld, qr.taus, qr.undo = group.a, leading(qr.s), group.extra, group.extra[qr.s.k].re
    qr.inverses, qr.c, qr.spare = group.x, group.x + qr.s.k, group.x + qr.s.k + qr.s.rows * LANE_COLUMNS
    test_rank(&qr)
    if rarely(not everywhere(qr.is_regular)):
        decompose_triangle(&qr)
    for i in range(COMPLEX * qr.s.adjoint * qr.s.k):
        conjugate_all(qr.f + i * (qr.ld + 1), qr.s.k - i)
    if qr.s.inverts:
        store_pseudoinverse(group, &qr)
    else:
        store_solutions(group, &qr)

# Substitution with one triangle in each lane, of any size. A tile of the solution is finished in registers.

from pyx.simd.numbers cimport COMPLEX, Divisor, divided, divisor, minus_product, quotient
from pyx.simd.vector cimport VECTOR_BYTES, vec

cdef enum:
    LANE_TILE_ROWS = 4
    LANE_TILE_COLUMNS = 3 - 2 * COMPLEX * (1 - VECTOR_BYTES // 64)

cdef struct Lower:
    # An upper triangle is a lower one read from its other end.
    const vec* first
    Py_ssize_t row, col
    bint unit
    Divisor* divisors  # of the rows at hand, if complex


cdef inline void finish_lane_row(
    int i, int height, int width, Lower t, const vec* column, vec* sums, vec* x, Py_ssize_t ld
) noexcept nogil:
    cdef int below, j
    cdef vec value
    if i >= height:
        return
    column += i * t.col
    if not t.unit:
        for j in range(width):
            value = sums[i * width + j]
            sums[i * width + j] = divided(value, t.divisors[i]) if COMPLEX else quotient(value, column[i * t.row])
    for below in range(i + 1, height):
        for j in range(width):
            sums[below * width + j] = minus_product(sums[below * width + j], column[below * t.row], sums[i * width + j])
    for j in range(width):
        x[i * ld + j] = sums[i * width + j]


cdef inline void solve_lane_tile(int height, int width, Lower t, Py_ssize_t top, vec* x, Py_ssize_t ld) noexcept nogil:
    cdef vec[LANE_TILE_ROWS * LANE_TILE_COLUMNS] sums
    cdef const vec* column = t.first + top * t.row
    cdef Py_ssize_t k
    cdef int i, j
    for i in range(height):
        for j in range(width):
            sums[i * width + j] = x[(top + i) * ld + j]
    for k in range(top):
        for i in range(height):
            for j in range(width):
                sums[i * width + j] = minus_product(sums[i * width + j], column[i * t.row], x[j])
        column, x = column + t.col, x + ld
    # Compilers would not unroll a loop this large.
    finish_lane_row(0, height, width, t, column, sums, x, ld)
    finish_lane_row(1, height, width, t, column, sums, x, ld)
    finish_lane_row(2, height, width, t, column, sums, x, ld)
    finish_lane_row(3, height, width, t, column, sums, x, ld)


cdef void find_divisors(Divisor* divisors, const vec* diagonal, Py_ssize_t step, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        divisors[i] = divisor(diagonal[i * step])


cdef inline void solve_lane_rows(
    int height, Lower t, Py_ssize_t top, vec* x, Py_ssize_t ld, Py_ssize_t nrhs
) noexcept nogil:
    cdef Py_ssize_t whole = 0 if LANE_TILE_COLUMNS == 1 else nrhs // LANE_TILE_COLUMNS * LANE_TILE_COLUMNS, j
    if COMPLEX and not t.unit:
        find_divisors(t.divisors, t.first + top * (t.row + t.col), t.row + t.col, height)
    for j from 0 <= j < whole by LANE_TILE_COLUMNS:
        solve_lane_tile(height, LANE_TILE_COLUMNS, t, top, x + j, ld)
    for j in range(whole, nrhs):
        solve_lane_tile(height, 1, t, top, x + j, ld)


cdef inline void solve_lower(Lower t, Py_ssize_t n, vec* x, Py_ssize_t ld, Py_ssize_t nrhs) noexcept nogil:
    """The odd rows come first, where they have the fewest terms."""
    cdef Py_ssize_t odd = n % LANE_TILE_ROWS, top
    if odd == 1:
        solve_lane_rows(1, t, 0, x, ld, nrhs)
    elif odd == 2:
        solve_lane_rows(2, t, 0, x, ld, nrhs)
    elif odd == 3:
        solve_lane_rows(3, t, 0, x, ld, nrhs)
    for top from odd <= top < n by LANE_TILE_ROWS:
        solve_lane_rows(LANE_TILE_ROWS, t, top, x, ld, nrhs)


cdef void substitute_in_lanes(
    const vec* a, Py_ssize_t lda, Py_ssize_t n, Triangle t, vec* x, Py_ssize_t ldx, Py_ssize_t nrhs
) noexcept nogil:
    cdef Divisor[LANE_TILE_ROWS] divisors
    cdef Lower lower = Lower(a, 1 if t.transposed else lda, lda if t.transposed else 1, t.unit, &divisors[0])
    if t.upper:
        lower.first, lower.row, lower.col = a + (n - 1) * (lda + 1), -lower.row, -lower.col
        x, ldx = x + (n - 1) * ldx, -ldx
    if nrhs == 1:
        solve_lower(lower, n, x, ldx, 1)
    else:
        solve_lower(lower, n, x, ldx, nrhs)

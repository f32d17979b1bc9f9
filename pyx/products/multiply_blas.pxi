# One product through dot, gemv, syrk or gemm.

cimport cython
cimport scipy.linalg.cython_blas as blas

from pyx.products.program cimport Mode, Nest, Program
from pyx.products.tiles cimport Tile, inexact

cdef enum:
    MIRROR_BLOCK = 16
    SYRK_FROM = 32  # rows; below, gemm's kernels for small matrices are faster


cdef void with_blas(const Program* program, const Tile* tile, inexact* out) noexcept nogil:
    cdef const Nest* nest = &program.nest
    cdef const Mode* rows = &nest.rows
    cdef const Mode* columns = &nest.columns
    cdef const Mode* depth = &nest.depth
    cdef char* transposed = <char*>nest.transposed
    cdef int* leading = <int*>nest.leading
    cdef int m = tile.rows, n = tile.columns, k
    cdef inexact beta = tile.adds, total
    cdef inexact* left
    cdef inexact* right
    cdef Py_ssize_t done = 0
    while done < depth.size:
        k = min(depth.size - done, program.schedule.depth)
        left, right = <inexact*>tile.left + done * depth.left, <inexact*>tile.right + done * depth.right
        if m == n == 1:
            total = dot(k, left, depth.left or 1, right, depth.right or 1)
            out[0] = out[0] + total if tile.adds or done else total
        elif n == 1:
            gemv(transposed[0] == b"T", m, k, left, leading[0], right, depth.right or 1, beta, out, 1)
        elif m == 1:
            gemv(transposed[1] == b"N", n, k, right, leading[1], left, depth.left or 1, beta, out, columns.out)
        elif (
            left == right and m == n >= SYRK_FROM and nest.terms == 1
            and rows.left == columns.right and depth.left == depth.right
        ):
            syrk(transposed[0], n, k, left, leading[0], beta, out, leading[2])
            mirror(out, n, leading[2])
        else:
            gemm(transposed, m, n, k, left, right, beta, out, leading)
        done, beta = done + k, 1


cdef inline inexact dot(int k, inexact* x, int x_step, inexact* y, int y_step) noexcept nogil:
    if inexact is float:
        return blas.sdot(&k, x, &x_step, y, &y_step)
    elif inexact is double:
        return blas.ddot(&k, x, &x_step, y, &y_step)
    elif inexact is cython.floatcomplex:
        return blas.cdotu(&k, x, &x_step, y, &y_step)
    else:
        return blas.zdotu(&k, x, &x_step, y, &y_step)


cdef inline void gemv(
    bint transposed, int length, int k, inexact* matrix, int leading, inexact* x, int x_step, inexact beta, inexact* y,
    int y_step,
) noexcept nogil:
    """y = op(matrix) @ x + beta * y, where y has that length."""
    cdef char op = b"T" if transposed else b"N"
    cdef int m = k if transposed else length, n = length if transposed else k
    cdef inexact one = 1
    if inexact is float:
        blas.sgemv(&op, &m, &n, &one, matrix, &leading, x, &x_step, &beta, y, &y_step)
    elif inexact is double:
        blas.dgemv(&op, &m, &n, &one, matrix, &leading, x, &x_step, &beta, y, &y_step)
    elif inexact is cython.floatcomplex:
        blas.cgemv(&op, &m, &n, &one, matrix, &leading, x, &x_step, &beta, y, &y_step)
    else:
        blas.zgemv(&op, &m, &n, &one, matrix, &leading, x, &x_step, &beta, y, &y_step)


cdef inline void syrk(char op, int n, int k, inexact* a, int lda, inexact beta, inexact* c, int ldc) noexcept nogil:
    """The lower triangle of c = op(a) @ op(a).T + beta * c."""
    cdef inexact one = 1
    if inexact is float:
        blas.ssyrk("L", &op, &n, &k, &one, a, &lda, &beta, c, &ldc)
    elif inexact is double:
        blas.dsyrk("L", &op, &n, &k, &one, a, &lda, &beta, c, &ldc)
    elif inexact is cython.floatcomplex:
        blas.csyrk("L", &op, &n, &k, &one, a, &lda, &beta, c, &ldc)
    else:
        blas.zsyrk("L", &op, &n, &k, &one, a, &lda, &beta, c, &ldc)


cdef inline void gemm(
    char* op, int m, int n, int k, inexact* a, inexact* b, inexact beta, inexact* c, int* leading
) noexcept nogil:
    """c = op[0](a) @ op[1](b) + beta * c."""
    cdef inexact one = 1
    if inexact is float:
        blas.sgemm(op, op + 1, &m, &n, &k, &one, a, leading, b, leading + 1, &beta, c, leading + 2)
    elif inexact is double:
        blas.dgemm(op, op + 1, &m, &n, &k, &one, a, leading, b, leading + 1, &beta, c, leading + 2)
    elif inexact is cython.floatcomplex:
        blas.cgemm(op, op + 1, &m, &n, &k, &one, a, leading, b, leading + 1, &beta, c, leading + 2)
    else:
        blas.zgemm(op, op + 1, &m, &n, &k, &one, a, leading, b, leading + 1, &beta, c, leading + 2)


cdef void mirror(inexact* matrix, Py_ssize_t n, Py_ssize_t leading) noexcept nogil:
    """Copy the lower triangle to the upper, a few columns at a time so that whole cache lines are read."""
    cdef Py_ssize_t first = 0, end, row, column
    while first < n:
        end = min(first + MIRROR_BLOCK, n)
        for row in range(end):
            for column in range(max(first, row + 1), end):
                matrix[row + column * leading] = matrix[column + row * leading]
        first = end

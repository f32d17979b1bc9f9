# One product through dot, gemv, syrk, herk or gemm. They are linked on first use, as importing SciPy takes long.

cimport cython
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

from pyx.products.elements cimport inexact
from pyx.products.products cimport Mode, Products
from pyx.products.program cimport Nest, Program

ctypedef float (*Sdot)(int*, void*, int*, void*, int*) noexcept nogil
ctypedef double (*Ddot)(int*, void*, int*, void*, int*) noexcept nogil
ctypedef float complex (*Cdot)(int*, void*, int*, void*, int*) noexcept nogil
ctypedef double complex (*Zdot)(int*, void*, int*, void*, int*) noexcept nogil
ctypedef void (*Gemv)(char*, int*, int*, void*, void*, int*, void*, int*, void*, void*, int*) noexcept nogil
ctypedef void (*Syrk)(const char*, char*, int*, int*, void*, void*, int*, void*, void*, int*) noexcept nogil
ctypedef void (*Gemm)(
    char*, char*, int*, int*, int*, void*, void*, int*, void*, int*, void*, void*, int*
) noexcept nogil

cdef enum Routine:
    DOTU, DOTC, GEMV, SYRK, HERK, GEMM

cdef void* routines[4][6]


def link(dict capsules):
    for index, prefix in enumerate("sdcz"):
        names = "dotu dotc gemv syrk herk gemm" if prefix in "cz" else "dot dot gemv syrk syrk gemm"
        for place, name in enumerate(names.split()):
            capsule = capsules[prefix + name]
            routines[index][place] = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef inline void* routine(Routine name, inexact* kind) noexcept nogil:
    if inexact is float or inexact is double:
        return routines[sizeof(inexact) // 8][<int>name]
    else:
        return routines[2 + sizeof(inexact) // 16][<int>name]


cdef void with_blas(const Program* program, const Products* tile, inexact* out) noexcept nogil:
    cdef const Nest* nest = &program.nest
    cdef const Mode* columns = &nest.columns
    cdef const Mode* depth = &nest.depth
    cdef char* transposed = <char*>nest.transposed
    cdef int* leading = <int*>nest.leading
    cdef int m = tile.rows.size, n = tile.columns.size, k
    cdef bint of_left = tile.conjugate_left, of_right = tile.conjugate_right
    cdef inexact beta = tile.adds, total
    cdef char op
    cdef inexact* left
    cdef inexact* right
    cdef Py_ssize_t done = 0
    while done < depth.size:
        k = min(depth.size - done, program.schedule.depth)
        left, right = <inexact*>tile.left + done * depth.left, <inexact*>tile.right + done * depth.right
        if m == n == 1 and not (of_left and of_right):
            if of_right:
                total = dot(True, k, right, depth.right or 1, left, depth.left or 1)
            else:
                total = dot(of_left, k, left, depth.left or 1, right, depth.right or 1)
            out[0] = out[0] + total if tile.adds or done else total
        elif n == 1 and not of_right:
            gemv(transposed[0], m, k, left, leading[0], right, depth.right or 1, beta, out, 1)
        elif m == 1 and not (of_left or of_right):
            op = b"T" if transposed[1] == b"N" else b"N"
            gemv(op, n, k, right, leading[1], left, depth.left or 1, beta, out, columns.out)
        elif tile.lower:
            syrk(of_left or of_right, transposed[0], n, k, left, leading[0], beta, out, leading[2])
        else:
            gemm(transposed, m, n, k, left, right, beta, out, leading)
        done, beta = done + k, 1


cdef inline inexact dot(bint conjugates, int k, inexact* x, int x_step, inexact* y, int y_step) noexcept nogil:
    cdef void* found = routine(DOTC if conjugates else DOTU, x)
    if inexact is float:
        return (<Sdot>found)(&k, x, &x_step, y, &y_step)
    elif inexact is double:
        return (<Ddot>found)(&k, x, &x_step, y, &y_step)
    elif inexact is cython.floatcomplex:
        return (<Cdot>found)(&k, x, &x_step, y, &y_step)
    else:
        return (<Zdot>found)(&k, x, &x_step, y, &y_step)


cdef inline void gemv(
    char op, int length, int k, inexact* matrix, int leading, inexact* x, int x_step, inexact beta, inexact* y,
    int y_step,
) noexcept nogil:
    """y = op(matrix) @ x + beta * y, where y has that length."""
    cdef int m = length if op == b"N" else k, n = k if op == b"N" else length
    cdef inexact one = 1
    (<Gemv>routine(GEMV, x))(&op, &m, &n, &one, matrix, &leading, x, &x_step, &beta, y, &y_step)


cdef inline void syrk(
    bint hermitian, char op, int n, int k, inexact* a, int lda, inexact beta, inexact* c, int ldc
) noexcept nogil:
    """The lower triangle of c = op(a) @ op(a).T + beta * c, or of the same with the adjoint. `beta` is real."""
    cdef inexact one = 1
    (<Syrk>routine(HERK if hermitian else SYRK, a))("L", &op, &n, &k, &one, a, &lda, &beta, c, &ldc)


cdef inline void gemm(
    char* op, int m, int n, int k, inexact* a, inexact* b, inexact beta, inexact* c, int* leading
) noexcept nogil:
    """c = op[0](a) @ op[1](b) + beta * c."""
    cdef inexact one = 1
    (<Gemm>routine(GEMM, a))(op, op + 1, &m, &n, &k, &one, a, leading, b, leading + 1, &beta, c, leading + 2)

# NumPy's matmul loop for calls so short that the planner, and above all the wait for the GIL, would outweigh them.
# Uses: methods.pxi

from pyx.gufuncs.shortcut cimport DONE, SMALL, UNFIT, WORTH_TRYING, Verdict, clear_alarms, raised_alarms
from pyx.products.kernel_costs cimport Option, Vectors, fastest_kernel
from pyx.products.products cimport Mode, Products, is_dense, transposed
from pyx.simd.numbers cimport COMPLEX, ITEM_BYTES, everywhere
from pyx.simd.vector cimport LANES, PLANES, REAL_BYTES, VECTOR_BYTES, equal, load, load_first, plane, splat

cdef enum:
    # In the nanoseconds of kernel_costs.pxd.
    LONGEST_SHORTCUT = 30_000  # beyond, threads pay for the planner
    NUMPY_MEMBER = 25  # at least, for a call of BLAS
    SLOWEST_MEMBER = 400  # then BLAS is as fast
    SETUP = 200


cdef inline bint is_finite(const char* values, Py_ssize_t reals) noexcept nogil:
    cdef Py_ssize_t whole = reals & -LANES, i
    cdef plane total = load_first(values + whole * REAL_BYTES, reals - whole) * splat(0)
    for i from 0 <= i < whole by LANES:
        total = total + load(values + i * REAL_BYTES) * splat(0)
    return everywhere(equal(total, splat(0)))


cdef Verdict numpy_matmul(char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps) noexcept nogil:
    """The sizes are those of the batch, m, k and n. Steps are along the batch, and then along each array's own axes."""
    cdef Py_ssize_t[9] s
    cdef int index
    if sizes[0] * NUMPY_MEMBER < SETUP:
        return WORTH_TRYING
    for index in range(9):
        if steps[index] % ITEM_BYTES:
            return WORTH_TRYING
        s[index] = steps[index] // ITEM_BYTES
    cdef Products p = Products(
        data[1], data[0], data[2], Mode(sizes[0], s[1], s[0], s[2]), Mode(sizes[3], s[6], 0, s[8]),
        Mode(sizes[1], 0, s[3], s[7]), Mode(sizes[2], s[5], s[4], 0), False, False, False, False,
    )
    if p.rows.size == 1:
        p = transposed(&p)
    cdef Option best = fastest_kernel(&p, Vectors(VECTOR_BYTES, ITEM_BYTES, PLANES))
    if best.time * sizes[0] > LONGEST_SHORTCUT:
        return WORTH_TRYING
    if sizes[2] == 1:  # the kernels would keep a zero's sign, and NumPy needs no BLAS here
        return WORTH_TRYING if best.time * sizes[0] > LONGEST_SHORTCUT // 8 else SMALL
    if best.time > SLOWEST_MEMBER or (COMPLEX and not (p.rows.out == 1 and is_dense(&p))):
        return SMALL
    if raised_alarms():  # in an earlier round of this call, which would hide ours
        return UNFIT
    multiply(best.method, &p)
    if (COMPLEX and not is_finite(p.out, 2 * sizes[0] * sizes[1] * sizes[3])) or raised_alarms():
        clear_alarms()
        return UNFIT
    return DONE

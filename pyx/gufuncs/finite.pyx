# Built for each instruction set.
"""Finds the members of a batch that hold NaN or infinity."""

cimport numpy as cnp
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport llabs

from pyx.core.loops cimport MAX_ARRAYS, pieces
from pyx.runtime.pool cimport run

cnp.import_array()

cdef enum:
    CHUNK = 1 << 16  # reals, which take about as long as a thread needs to join in

ctypedef fused word:
    uint32_t
    uint64_t

cdef struct Reals:
    # A member is `lines` lines of `length` items, each of `planes` reals. Steps are in bytes.
    const char* data
    Py_ssize_t real_bytes, member_step, lines, line_step, length, item_step, planes

cdef struct Scan:
    Reals arrays[MAX_ARRAYS]
    int count
    Py_ssize_t members, chunk
    char* marks
    bint found


def members_not_finite(tuple arrays, int threads):
    """A mask, or None if all are finite. The arrays are aligned and inexact, and have one batch axis."""
    cdef Scan scan
    cdef Py_ssize_t reals = 0
    scan.count, scan.members, scan.found = len(arrays), len(arrays[0]), False
    for index in range(scan.count):
        scan.arrays[index] = reals_of(arrays[index])
        reals += scan.arrays[index].lines * scan.arrays[index].length * scan.arrays[index].planes
    cdef cnp.ndarray marks = cnp.PyArray_ZEROS(1, <cnp.npy_intp*>&scan.members, cnp.NPY_BOOL, 0)
    scan.marks, scan.chunk = marks.data, pieces(CHUNK, reals)
    run(scan_chunk, &scan, pieces(scan.members, scan.chunk), threads)
    return marks if scan.found else None


cdef Reals reals_of(cnp.ndarray array) noexcept:
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array), planes = 1 + cnp.PyArray_ISCOMPLEX(array)
    cdef Reals r = Reals(array.data, size // planes, array.strides[0], 1, 0, 1, size, planes)
    cdef int axis
    for axis in range(1, array.ndim):
        if array.shape[axis] > 1 and (r.length == 1 or llabs(array.strides[axis]) < llabs(r.item_step)):
            r.lines, r.line_step, r.length, r.item_step = r.length, r.item_step, array.shape[axis], array.strides[axis]
        elif array.shape[axis] > 1:
            r.lines, r.line_step = array.shape[axis], array.strides[axis]
    if r.line_step == r.length * r.item_step:
        r.lines, r.length = 1, r.lines * r.length
    if r.item_step == size:
        r.length, r.item_step, r.planes = r.length * planes, r.real_bytes, 1
    return r


cdef void scan_chunk(void* context, Py_ssize_t item, int worker) noexcept nogil:
    cdef Scan* scan = <Scan*>context
    cdef Py_ssize_t first = item * scan.chunk, stop = min(first + scan.chunk, scan.members), member
    cdef const Reals* r
    cdef int index
    for index in range(scan.count):
        r = scan.arrays + index
        if is_dense(r) and not any_special(r, r.data + first * r.member_step, (stop - first) * r.length):
            continue
        for member in range(first, stop):
            if has_special(r, r.data + member * r.member_step):
                scan.marks[member] = scan.found = True


cdef inline bint is_dense(const Reals* r) noexcept nogil:
    return r.lines == r.planes == 1 and r.member_step == r.length * r.item_step


cdef inline bint has_special(const Reals* r, const char* member) noexcept nogil:
    cdef Py_ssize_t line, plane
    for line in range(r.lines):
        for plane in range(r.planes):
            if any_special(r, member + line * r.line_step + plane * r.real_bytes, r.length):
                return True
    return False


cdef inline bint any_special(const Reals* r, const char* first, Py_ssize_t count) noexcept nogil:
    if r.real_bytes == 8:
        return any_in_steps(first, count, r.item_step, <uint64_t>1 << 52)
    return any_in_steps(first, count, r.item_step, <uint32_t>(1 << 23))


cdef inline bint any_in_steps(const char* first, Py_ssize_t count, Py_ssize_t step, word unit) noexcept nogil:
    """A constant step lets the compiler use vectors."""
    return any_full(first, count, sizeof(word), unit) if step == sizeof(word) else any_full(first, count, step, unit)


cdef inline bint any_full(const char* first, Py_ssize_t count, Py_ssize_t step, word unit) noexcept nogil:
    """Adding its `unit` to an exponent of all ones carries into the sign."""
    cdef word sign = <word>1 << (8 * sizeof(word) - 1), carries = 0
    cdef Py_ssize_t index
    for index in range(count):
        carries |= ((<const word*>(first + index * step))[0] & (sign - unit)) + unit
    return carries >= sign

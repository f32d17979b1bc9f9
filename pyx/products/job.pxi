# Runs contractions on NumPy arrays of any shapes: plans each, makes its working copies, and hands it to a kernel.
# Uses: arguments.pxi, costs.pxi, indices.pxi, search.pxi

import contextvars

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.contextvars cimport PyContext_Copy, PyContext_Enter, PyContext_Exit
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.string cimport memcmp, memcpy

from pyx.core.loops cimport MAX_AXES, Loop, Strided
from pyx.products.products cimport LIBRARY, Kernel
from pyx.products.program cimport Program
from pyx.runtime.allocator cimport empty, view
from pyx.runtime.threading cimport fetch_add

cnp.import_array()

cdef enum:
    RECENT_BITS = 9

cdef struct Key:
    # All that a program depends on. The count is stored after the words, so that equal endings are equal keys.
    Py_ssize_t count
    Py_ssize_t[8 * MAX_AXES + 8] words

# A search can take longer than a small product. Each entry, as `pack` makes it, is at the place of its key's hash.
cdef list recent = [b""] * (1 << RECENT_BITS)
cdef Py_ssize_t jobs_made = 0
cdef size_t GOLDEN = 0x9E3779B97F4A7C15  # 2 ** 64 over the golden ratio

cdef object QUIET = contextvars.Context()  # in which NumPy ignores floating-point errors
QUIET.run(np.seterr, all="ignore")


@cython.final
cdef class Job:
    """`run` is the kernel of an elastic operation, for operands of given dtypes."""

    cdef Machine machine
    cdef Py_ssize_t serial
    cdef cnp.dtype dtype, result_dtype
    cdef unsigned converted  # a bit for each array whose dtype is another
    cdef Kernel simd
    cdef object ranks, kernels, multiply

    def __init__(self, ranks, cnp.dtype dtype, cnp.dtype result_dtype, unsigned converted, machine, kernels):
        self.ranks, self.dtype, self.result_dtype, self.converted = ranks, dtype, result_dtype, converted
        self.machine = machine_of(machine)
        self.serial = fetch_add(&jobs_made, 1)
        self.kernels, self.multiply = kernels, kernels.multiply
        self.simd = <Kernel>PyCapsule_GetPointer(kernels.simd, "kernel") if kernels.simd else NULL

    def run(self, tuple operands, tuple options, tuple targets):
        cdef cnp.ndarray a = operands[0], b = operands[1], out
        cdef Contraction contraction
        cdef const Py_ssize_t* shape = contraction.shape
        contraction.arrays[0], contraction.arrays[1] = strided(a), strided(b)
        if not read_axes(&contraction, self.ranks, options):
            return None
        cdef int ndim = contraction.arrays[2].ndim
        out = targets[0] if targets else empty(self.result_dtype, ndim, shape, NULL)
        if out.ndim != ndim or (ndim and memcmp(out.shape, shape, ndim * sizeof(Py_ssize_t))):
            return None
        contraction.arrays[2] = strided(out)
        if stored_size(&contraction.arrays[2], True):
            contraction.must_copy = self.converted | misaligned(a) | misaligned(b) << 1 | misaligned(out) << 2
            self.execute(self.program_for(&contraction), a, b, out)
        return (out,)

    cdef bytes program_for(self, Contraction* contraction):
        cdef Key key
        cdef size_t place = make_key(&key, contraction, self.serial) >> (64 - RECENT_BITS)
        cdef Py_ssize_t key_bytes = key.count * sizeof(Py_ssize_t)
        cdef bytes entry
        with cython.critical_section(recent):  # Cython borrows the entry before it owns it
            entry = recent[place]
        cdef Py_ssize_t length = PyBytes_GET_SIZE(entry) - key_bytes
        if length > 0 and not memcmp(PyBytes_AS_STRING(entry) + length, key.words, key_bytes):
            return entry
        cdef Program program
        cdef Loop[GROUPS] loops
        program.kind, program.itemsize, program.simd = self.dtype.kind, self.dtype.itemsize, self.simd
        choose(&program, loops, contraction, &self.machine)
        entry = recent[place] = pack(&program, contraction, &key)
        return entry

    cdef execute(self, bytes entry, cnp.ndarray a, cnp.ndarray b, cnp.ndarray out):
        cdef const Program* program = <Program*>PyBytes_AS_STRING(entry)
        cdef const Py_ssize_t* copy = <Py_ssize_t*>&program.nest.outer[program.nest.outer_modes]
        cdef cnp.ndarray result = out
        if has_bit(program.copied, A):
            a, copy = self.copy_of(a, copy, program.summed[0], program.conjugated & 1), copy + 2 * a.ndim
        if has_bit(program.copied, B):
            b, copy = self.copy_of(b, copy, program.summed[1], program.conjugated & 2), copy + 2 * b.ndim
        if has_bit(program.copied, OUT):
            result = empty(self.dtype, out.ndim, copy, copy + out.ndim)
        if program.method != LIBRARY:
            kernel = self.multiply
        elif program.schedule.blas_threads == 0 and program.schedule.threads == 1:
            kernel = self.kernels.serial_blas()
        else:
            kernel = self.kernels.blas(program.schedule.blas_threads, program.schedule.threads)
        kernel(entry, a, b, result)
        if result is not out:
            self.assign(out, result)

    cdef cnp.ndarray copy_of(
        self, cnp.ndarray operand, const Py_ssize_t* shape, unsigned long long summed, bint conjugated
    ):
        cdef cnp.ndarray working = empty(self.dtype, operand.ndim, shape, shape + operand.ndim)
        cdef Py_ssize_t[MAX_AXES] stored
        cdef int axis
        if not cnp.PyArray_SAMESHAPE(operand, working):
            for axis in range(operand.ndim):
                stored[axis] = operand.shape[axis] if has_bit(summed, axis) else shape[axis]
            part = view(operand.dtype, operand.ndim, stored, strided(operand).strides, operand.data, 0)
            self.assign(working, self.kernels.add_up(part, axes_in(summed)) if summed else part)
        else:
            self.assign(working, operand)
        return np.conjugate(working, out=working) if conjugated else working

    cdef assign(self, cnp.ndarray target, cnp.ndarray source):
        """A cast that overflows is as silent as a product that does. `numpy.errstate` would take too long."""
        context = PyContext_Copy(QUIET)
        PyContext_Enter(context)
        try:
            cnp.PyArray_CopyInto(target, source)
        finally:
            PyContext_Exit(context)


cdef bytes pack(const Program* program, const Contraction* contraction, const Key* key):
    """The program up to its last mode, the shape and strides of each working copy, and the key."""
    cdef Py_ssize_t[6 * MAX_AXES] copies
    cdef Py_ssize_t head = <char*>&program.nest.outer[program.nest.outer_modes] - <char*>program, words = 0
    cdef int array, ndim, axis
    for array in range(3):
        ndim = contraction.arrays[array].ndim if has_bit(program.copied, array) else 0
        for axis in range(ndim):
            copies[words + axis] = program.copies[array].shape[axis]
            copies[words + ndim + axis] = program.copies[array].strides[axis]
        words += 2 * ndim
    entry = PyBytes_FromStringAndSize(NULL, head + (words + key.count) * sizeof(Py_ssize_t))
    cdef Py_ssize_t* tail = <Py_ssize_t*>(PyBytes_AS_STRING(entry) + head)
    memcpy(PyBytes_AS_STRING(entry), program, head)
    memcpy(tail, copies, words * sizeof(Py_ssize_t))
    memcpy(tail + words, key.words, key.count * sizeof(Py_ssize_t))
    return entry


cdef inline Strided strided(cnp.ndarray array) noexcept:
    return Strided(array.ndim, cnp.PyArray_ITEMSIZE(array), <Py_ssize_t*>array.shape, <Py_ssize_t*>array.strides)


cdef inline unsigned misaligned(cnp.ndarray array) noexcept:
    return not cnp.PyArray_ISALIGNED(array)


cdef inline void add_word(Key* key, Py_ssize_t word) noexcept:
    key.words[key.count] = word
    key.count += 1


cdef size_t make_key(Key* key, const Contraction* contraction, Py_ssize_t job) noexcept:
    """Returns a hash, whose high bits are the best."""
    cdef size_t mixed = 0
    cdef int array, place
    key.count = 0
    for array in range(3):
        add_word(key, contraction.arrays[array].ndim)
        for place in range(contraction.arrays[array].ndim):
            add_word(key, contraction.arrays[array].shape[place])
            add_word(key, contraction.arrays[array].strides[place])
    for place in range(contraction.pairs):
        add_word(key, contraction.paired[0][place] * MAX_AXES + contraction.paired[1][place])
    add_word(key, job << 5 | contraction.conjugated << 3 | contraction.must_copy)
    add_word(key, key.count)
    for place in range(key.count):
        mixed = (mixed << 7 | mixed >> 57) + <size_t>key.words[place] * GOLDEN
    return mixed * GOLDEN

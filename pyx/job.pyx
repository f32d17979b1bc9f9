"""Runs a task's kernel over the batch: the C form of the task is built once, and each call only supplies arrays."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.string cimport memcpy

from gpulinalg._cpu.pool cimport Crew, Work, run
from gpulinalg._cpu.task cimport *

from gpulinalg._cpu import isa

cnp.import_array()

LANE_LIMITS = MAX_LANE_SIZE, MAX_EXACT_RCOND, MAX_LANE_STREAM_SIZE


cdef enum:
    LEAST_KEPT_BYTES = 64 << 10  # malloc reuses smaller blocks itself
    MOST_KEPT_BYTES = 16 << 20
    # Unused, between the scratch of two threads. A core's prefetcher runs far past a strided walk, and would keep
    # taking its neighbour's lines away. That can halve the speed where the two share no cache.
    GAP_BYTES = 256 << 10

# The last call's scratch. Faulting in fresh pages would cost more than factoring one matrix of middle size.
cdef cnp.ndarray kept = None


cdef cnp.ndarray take_scratch(cnp.npy_intp size):
    global kept
    cdef cnp.ndarray scratch = kept
    if scratch is not None and LEAST_KEPT_BYTES <= size <= cnp.PyArray_DIM(scratch, 0):
        kept = None
        return scratch
    return cnp.PyArray_EMPTY(1, &size, cnp.NPY_BYTE, 0)  # NumPy asks for huge pages, and raises MemoryError


cdef keep_scratch(cnp.ndarray scratch, cnp.npy_intp most):
    global kept
    if LEAST_KEPT_BYTES <= cnp.PyArray_DIM(scratch, 0) <= most:
        kept = scratch


cdef class Job:
    cdef Task task
    cdef Loop repeats
    cdef bint checked, inside_members, deep_stack
    cdef Work check_pivots
    cdef int threads
    cdef cnp.npy_intp scratch_bytes, most_kept

    def __init__(self, task, int kernel, schedule, prepare, library, bint deep_stack):
        cdef Task* c = &self.task
        if task.batch and task.m * task.n * schedule.threads > 1 << 50:  # the size of its copies would overflow
            raise MemoryError(f"no room to work on a matrix of {task.m} x {task.n}")
        c.source, c.product, c.kernel = task.source, task.product, kernel
        c.m, c.n, c.arrays = task.m, task.n, len(task.slots)
        for index, slot in enumerate(task.slots):
            c.slots[index], c.rows[slot], c.cols[slot] = slot, task.rows[slot], task.cols[slot]
        c.pivot, c.upper, c.unitriangular = task.pivot, task.upper, task.unitriangular
        c.transpose, c.conjugate, c.p_indices = task.transpose, task.conjugate, task.p_indices
        c.reports_zeros = task.reports_zeros
        fill_loop(&c.members, task.members)
        fill_loop(&c.columns, task.columns)
        fill_loop(&self.repeats, task.repeats)
        if c.product == SOLUTION:
            for slot in (SIDES, RESULT):
                c.cols[slot] = c.columns.strides[c.columns.depth - 1][slot]
        elif c.product == INVERSE:
            c.columns.count = c.columns.extents[0] = c.n
            c.columns.strides[0][<int>RESULT] = c.cols[<int>RESULT]
        if library is not None:
            c.library = <Library*>PyCapsule_GetPointer(library, "library")
        if c.source == MATRIX and c.product != MULTIPLE and c.pivot and c.m == c.n > 1:
            exact = isa.load("exact_any").FIRST_DEPENDENT_COLUMN
            c.first_dependent_column = <Dependence>PyCapsule_GetPointer(exact, "dependence")
        if c.source == GIVEN_FACTORS and task.checked:
            self.check_pivots = <Work>PyCapsule_GetPointer(isa.load("pivots_any").CHECK, "work")
        self.threads, self.inside_members, c.chunk, c.column_chunk = schedule
        self.checked, self.deep_stack = task.checked, deep_stack
        (<Prepare>PyCapsule_GetPointer(prepare, "prepare"))(c)
        self.scratch_bytes, self.most_kept = 64 + c.scratch_bytes, MOST_KEPT_BYTES + self.threads * GAP_BYTES
        if not self.inside_members:
            c.scratch_bytes += GAP_BYTES
        elif c.crew_bytes:
            c.crew_bytes += GAP_BYTES
        self.scratch_bytes += (self.threads - 1) * (c.crew_bytes if self.inside_members else c.scratch_bytes)
        if c.members.count == 0:
            self.scratch_bytes = 0

    def __call__(self, *arrays):
        cdef Call call
        cdef Crew crew
        cdef int index
        cdef cnp.ndarray scratch = take_scratch(self.scratch_bytes)
        call.task, call.failed, call.out_of_memory = &self.task, False, False
        call.scratch = cnp.PyArray_BYTES(scratch) + (-<size_t>cnp.PyArray_BYTES(scratch) & 63)
        call.crew = &crew if self.inside_members else NULL
        call.data[<int>INFO] = NULL
        for index in range(self.task.arrays):
            call.data[self.task.slots[index]] = cnp.PyArray_BYTES(<cnp.ndarray>arrays[index])
        cdef Py_ssize_t chunks = pieces(self.task.members.count, self.task.chunk)
        if self.check_pivots != NULL and chunks == 1:
            self.check_pivots(&call, 0, 0)
        elif self.check_pivots != NULL:
            run(self.check_pivots, &call, chunks, self.threads)
        cdef Work work = self.check_pivots if call.failed else self.task.work  # a second check marks the members
        run(work, &call, chunks, self.threads, call.crew, self.deep_stack)
        keep_scratch(scratch, self.most_kept)
        if call.out_of_memory:
            raise MemoryError(f"no room to test whether a matrix of {self.task.m} x {self.task.n} is singular")
        if self.repeats.count > 1:
            self.repeat_info(call.data[<int>INFO])
        return self.checked and call.failed

    cdef void repeat_info(self, char* info) noexcept:
        cdef Py_ssize_t member, copy
        cdef char* first
        for member in range(self.task.members.count):
            first = info + offset_of(&self.task.members, INFO, member)
            for copy in range(1, self.repeats.count):
                memcpy(first + offset_of(&self.repeats, INFO, copy), first, sizeof(int))


cdef fill_loop(Loop* loop, axes):
    cdef int depth, slot
    loop.depth, loop.count = len(axes), 1
    for depth, (extent, strides) in enumerate(axes):
        loop.extents[depth] = extent
        loop.count *= loop.extents[depth]
        for slot in range(SLOTS):
            loop.strides[depth][slot] = strides[slot]

"""Runs a body under a driver, over the batch of each call."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.string cimport memcpy

from pyx.core.loops cimport MAX_ARRAYS, Strided, lay_out, offset_of, pieces, read_roles
from pyx.runtime.call cimport Call, Driver
from pyx.runtime.pool cimport Team, run
from pyx.runtime.scratch cimport GAP_BYTES, aligned, keep_scratch, take_scratch

cnp.import_array()


cdef class Job:
    """It takes the arrays of any call with its plan's key, and returns whether a checked call has failed."""

    cdef Call settled
    cdef Driver driver
    cdef bytes body
    cdef bint checked, checks_first, inside_members, deep_stack
    cdef int threads

    def __init__(self, task, driver, bytes body, schedule, *, bint streaming, bint by_lapack, bint deep_stack):
        cdef Call* call = &self.settled
        if task.batch and task.m * task.n * schedule.threads > 1 << 50:  # the size of its copies would overflow
            raise MemoryError(f"no room to work on a matrix of {task.m} x {task.n}")
        read_roles(&call.roles, task.roles)
        call.flags, call.rhs, call.solution, call.info = task.flags._asdict(), -1, -1, -1
        for array, role in enumerate(task.roles):
            if role.has_rhs and role.is_operand:
                call.rhs = array
            elif role.has_rhs:
                call.solution = array
            elif role.name == "info":
                call.info = array
        call.tolerance = task.tolerance
        self.body, call.streaming, call.by_lapack = body, streaming, by_lapack
        call.body = <const char*>self.body
        self.threads, self.inside_members, call.chunk, call.column_chunk = schedule
        self.driver = <Driver>PyCapsule_GetPointer(driver, "driver")
        self.checked, self.checks_first, self.deep_stack = task.checked, task.checked and task.has_out, deep_stack

    def __call__(self, *arrays):
        cdef Call call
        cdef Team team
        cdef Strided[MAX_ARRAYS] layouts
        cdef cnp.ndarray array
        cdef int index
        memcpy(&call, &self.settled, <char*>&call.layout - <char*>&call)
        for index in range(call.roles.count):
            array = <cnp.ndarray>arrays[index]
            call.data[index] = cnp.PyArray_BYTES(array)
            layouts[index].ndim, layouts[index].itemsize = cnp.PyArray_NDIM(array), cnp.PyArray_ITEMSIZE(array)
            layouts[index].shape = <Py_ssize_t*>cnp.PyArray_DIMS(array)
            layouts[index].strides = <Py_ssize_t*>cnp.PyArray_STRIDES(array)
        lay_out(&call.layout, &call.roles, layouts)
        if not call.layout.members.count:
            return False
        call.team = &team if self.inside_members else NULL
        self.driver(&call)
        self.run(&call)
        if call.out_of_memory:
            raise MemoryError(f"no room to work on a matrix of {call.layout.m} x {call.layout.n}")
        if call.info >= 0 and call.layout.repeats.count > 1:
            repeat_info(&call)
        return self.checked and call.failed

    cdef int run(self, Call* call) except -1:
        cdef Py_ssize_t chunks = pieces(call.layout.members.count, call.chunk), size = call.scratch_bytes
        cdef Py_ssize_t* each = &call.team_bytes if self.inside_members else &call.scratch_bytes
        each[0] += GAP_BYTES * (each[0] > 0)
        cdef cnp.ndarray scratch = take_scratch(size + (self.threads - 1) * each[0])
        call.scratch = aligned(scratch)
        if self.checks_first and call.check != NULL and chunks == 1:
            call.check(call, 0, 0)
        elif self.checks_first and call.check != NULL:
            run(call.check, call, chunks, self.threads)
        run(call.check if call.failed else call.work, call, chunks, self.threads, call.team, self.deep_stack)
        keep_scratch(scratch, self.threads)
        return 0


cdef void repeat_info(const Call* call) noexcept:
    cdef Py_ssize_t member, copy
    cdef char* first
    for member in range(call.layout.members.count):
        first = call.data[call.info] + offset_of(&call.layout.members, call.info, member)
        for copy in range(1, call.layout.repeats.count):
            memcpy(first + offset_of(&call.layout.repeats, call.info, copy), first, sizeof(int))

"""Stands in for the inner loops of NumPy's gufuncs. A call that cannot gain goes straight on, without the GIL."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_DECREF, Py_INCREF

import threading
from time import perf_counter

from pyx.core.loops cimport MAX_ARRAYS
from pyx.gufuncs.shortcut cimport (
    ALIASED, DONE, FEW, LARGE, NO_KERNEL, SMALL, UNFIT, WORTH_TRYING, Shortcut, Verdict,
)
from pyx.runtime.allocator cimport view

cnp.import_array()
cnp.import_umath()

ctypedef void (*InnerLoop)(char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps, void* own) noexcept nogil

cdef enum:
    SLOTS = 128
    MOST_SIZES = 8

REASONS = {
    SMALL: "too little work",
    FEW: "too few matrices",
    LARGE: "it is as fast at this size",
    ALIASED: "the result overlaps an operand",
    UNFIT: "it may have to warn",
    NO_KERNEL: "there is no kernel for it",
}

cdef struct Slot:
    InnerLoop original  # stays for good, as a call may still be on its way here after an undo
    Shortcut shortcut  # may be null
    PyObject* owner
    bint active, watched, has_kernel
    int arrays, operands, sizes
    int ranks[MAX_ARRAYS]
    int labels[MAX_ARRAYS][2]  # where the loop's sizes have each core axis
    double least_work, member_work, most_work, least_members, most_elements  # see `Worth`
    double small_operands, small_elements, least_size

cdef Slot[SLOTS] slots
cdef int slots_taken = 0

cdef extern from * nogil:
    """
    #include <fenv.h>
    /* NumPy keeps a loop's own data when the loop is replaced, so each needs a function that knows its slot. */
    typedef void (*Entry)(char**, const Py_ssize_t*, const Py_ssize_t*, void*);
    static void (*enter_slot)(int, char**, const Py_ssize_t*, const Py_ssize_t*, void*);
    #define DEFINE(k) static void entry_##k(char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps, void* own) \\
        { enter_slot(k, data, sizes, steps, own); }
    #define NAME(k) entry_##k,
    #define EIGHT(X, k) X(k##0) X(k##1) X(k##2) X(k##3) X(k##4) X(k##5) X(k##6) X(k##7)
    #define SIXTY_FOUR(X, k) EIGHT(X, k##0) EIGHT(X, k##1) EIGHT(X, k##2) EIGHT(X, k##3) \\
        EIGHT(X, k##4) EIGHT(X, k##5) EIGHT(X, k##6) EIGHT(X, k##7)
    SIXTY_FOUR(DEFINE, 00) SIXTY_FOUR(DEFINE, 01)
    static const Entry entries[] = {SIXTY_FOUR(NAME, 00) SIXTY_FOUR(NAME, 01)};
    """
    void (*enter_slot)(int, char**, const Py_ssize_t*, const Py_ssize_t*, void*) noexcept nogil
    const InnerLoop[SLOTS] entries
    enum: FE_ALL_EXCEPT
    ctypedef struct fexcept_t:
        pass
    int fegetexceptflag(fexcept_t*, int)
    int fesetexceptflag(const fexcept_t*, int)

cdef extern from "numpy/ufuncobject.h":
    ctypedef void* PyUFuncGenericFunction
    ctypedef struct PyUFuncObject:
        int core_num_dim_ix
        int* core_num_dims
        int* core_dim_ixs
        int* core_offsets
    int PyUFunc_ReplaceLoopBySignature(PyUFuncObject*, PyUFuncGenericFunction, const int*, PyUFuncGenericFunction*)

cdef extern from "Python.h":
    int Py_AddPendingCall(int (*)(void*) except -1, void*)
    int PyThreadState_SetAsyncExc(unsigned long thread, object kind)


cdef class Replacement:
    """One loop of one gufunc. With nothing to `run` in its place, it can only be watched.

    Calls find it by its slot, so it lives as long as the process.
    """

    cdef Slot* slot
    cdef InnerLoop entry
    cdef object gufunc, run
    cdef tuple dtypes
    cdef object watch  # None, or what is told of each call

    def __init__(self, gufunc, tuple dtypes, run, shortcut):
        global slots_taken
        cdef const PyUFuncObject* core = <PyUFuncObject*>gufunc
        if slots_taken == SLOTS or gufunc.nargs > MAX_ARRAYS or core.core_num_dim_ix >= MOST_SIZES:
            raise ValueError(f"there is no room to replace {gufunc.__name__}")
        cdef Slot* slot = slots + slots_taken
        self.slot, self.entry, self.gufunc, self.dtypes, self.run = slot, entries[slots_taken], gufunc, dtypes, run
        slots_taken += 1
        Py_INCREF(self)
        slot.owner, slot.has_kernel = <PyObject*>self, run is not None
        slot.shortcut = <Shortcut>PyCapsule_GetPointer(shortcut, "shortcut") if shortcut else NULL
        slot.arrays, slot.operands, slot.sizes = gufunc.nargs, gufunc.nin, core.core_num_dim_ix + 1
        for array in range(slot.arrays):
            slot.ranks[array] = core.core_num_dims[array]
            for axis in range(slot.ranks[array]):
                slot.labels[array][axis] = core.core_dim_ixs[core.core_offsets[array] + axis] + 1

    def install(self, worth, watch):
        cdef Slot* slot = self.slot
        slot.least_work, slot.member_work, slot.most_work = worth.least_work, worth.member_work, worth.most_work
        slot.least_members, slot.most_elements = worth.least_members, worth.most_elements
        slot.small_operands, slot.small_elements = worth.small_operands, worth.small_elements
        slot.least_size = worth.least_size
        with cython.critical_section(self):
            self.watch, slot.watched, slot.active = watch, watch is not None, True
        if slot.original == NULL:
            self.exchange(self.entry, &slot.original)
        else:
            self.swap(slot.original, self.entry)

    def remove(self):
        with cython.critical_section(self):
            self.watch, self.slot.watched, self.slot.active = None, False, False
        if self.slot.original != NULL:
            self.swap(self.entry, self.slot.original)

    cdef int swap(self, InnerLoop expected, InnerLoop wanted) except -1:
        """A loop that another library has put over ours stays, and goes on calling ours."""
        cdef InnerLoop found
        self.exchange(wanted, &found)
        if found != expected:
            self.exchange(found, &wanted)
        return 0

    cdef int exchange(self, InnerLoop loop, InnerLoop* old) except -1:
        cdef int[MAX_ARRAYS] types
        for array, dtype in enumerate(self.dtypes):
            types[array] = dtype.num
        if PyUFunc_ReplaceLoopBySignature(
            <PyUFuncObject*>self.gufunc, <PyUFuncGenericFunction>loop, types, <PyUFuncGenericFunction*>old
        ):
            raise ValueError(f"{self.gufunc.__name__} has no loop for {self.dtypes}")
        return 0

    cdef tuple arrays_of(self, char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps):
        """Each has one batch axis. Among the steps, those along it come first."""
        cdef const Slot* slot = self.slot
        cdef const Py_ssize_t* core_step = steps + slot.arrays
        cdef Py_ssize_t[3] shape, strides
        cdef int array, axis
        arrays = []
        for array in range(slot.arrays):
            shape[0], strides[0] = sizes[0], steps[array]
            for axis in range(slot.ranks[array]):
                shape[axis + 1], strides[axis + 1] = sizes[slot.labels[array][axis]], core_step[axis]
            core_step += slot.ranks[array]
            arrays.append(
                view(self.dtypes[array], slot.ranks[array] + 1, shape, strides, data[array], cnp.NPY_ARRAY_WRITEABLE)
            )
        return tuple(arrays)

    cdef attempt(self, char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps):
        """What is left for NumPy: nothing (None), some members (a mask), or all (the reason)."""
        cdef fexcept_t flags  # of NumPy's earlier rounds of the same call, which any ufunc that we call would clear
        fegetexceptflag(&flags, FE_ALL_EXCEPT)
        try:
            return self.run(*self.arrays_of(data, sizes, steps))
        except (MemoryError, RecursionError):
            return "there was no room"
        except BaseException as error:
            raise_later(error)
            return "it was interrupted"
        finally:
            fesetexceptflag(&flags, FE_ALL_EXCEPT)

    cdef void call(
        self, bint is_judged, char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps, void* own
    ) except *:
        cdef const char* marks = NULL
        cdef Verdict verdict = WORTH_TRYING
        cdef Py_ssize_t returned = 0
        cdef fexcept_t flags
        with cython.critical_section(self):
            watch = self.watch
        start = watch and perf_counter()
        if not is_judged:
            verdict = judge(self.slot, data, sizes, steps)
        left = REASONS.get(verdict) if verdict else self.attempt(data, sizes, steps)
        if left is not None:
            if not isinstance(left, str):
                marks = cnp.PyArray_BYTES(<cnp.ndarray?>left)
            with nogil:
                returned = hand_back(self.slot, marks, data, sizes, steps, own)
        if watch:
            fegetexceptflag(&flags, FE_ALL_EXCEPT)
            shapes = tuple([array.shape[1:] for array in self.arrays_of(data, sizes, steps)[: self.slot.operands]])
            watch(shapes, left if marks == NULL and left else "", sizes[0], returned, perf_counter() - start)
            fesetexceptflag(&flags, FE_ALL_EXCEPT)


cdef inline double elements_of(const Slot* slot, int array, const Py_ssize_t* sizes) noexcept nogil:
    cdef double elements = 1
    cdef int axis
    for axis in range(slot.ranks[array]):
        elements *= sizes[slot.labels[array][axis]]
    return elements


cdef inline bint is_aliased(const Slot* slot, char** data, Py_ssize_t members, const Py_ssize_t* steps) noexcept nogil:
    """NumPy has copied what overlaps in any other way."""
    cdef int result, other
    for result in range(slot.operands, slot.arrays):
        for other in range(result):
            if data[other] == data[result] or (members > 1 and not steps[result]):
                return True
    return False


cdef inline Verdict judge(
    const Slot* slot, char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps
) noexcept nogil:
    """And take the shortcut, if there is one."""
    cdef double product = 1, largest = 0, least_size = sizes[1]
    cdef Verdict verdict
    cdef int index
    if not (slot.active and slot.has_kernel):
        return NO_KERNEL
    for index in range(1, slot.sizes):
        product, least_size = product * sizes[index], min(least_size, <double>sizes[index])
    if not (product and sizes[0]):
        return SMALL
    if is_aliased(slot, data, sizes[0], steps):
        return ALIASED
    verdict = slot.shortcut(data, sizes, steps) if slot.shortcut != NULL and sizes[0] > 1 else WORTH_TRYING
    if verdict:
        return verdict
    for index in range(slot.arrays):
        largest = max(largest, elements_of(slot, index, sizes))
    if sizes[0] * (slot.member_work + max(product, largest)) <= slot.least_work:
        return SMALL
    for index in range(<int>slot.small_operands if least_size >= slot.least_size else 0):
        if elements_of(slot, index, sizes) <= slot.small_elements:
            return WORTH_TRYING
    if sizes[0] < slot.least_members:
        return FEW
    return LARGE if product > slot.most_work or largest > slot.most_elements else WORTH_TRYING


cdef void enter(int index, char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps, void* own) noexcept nogil:
    cdef const Slot* slot = slots + index
    if slot.watched:
        enter_python(slot, False, data, sizes, steps, own)
        return
    cdef Verdict verdict = judge(slot, data, sizes, steps)
    if verdict == WORTH_TRYING:
        enter_python(slot, True, data, sizes, steps, own)
    elif verdict != DONE:
        slot.original(data, sizes, steps, own)


cdef void enter_python(
    const Slot* slot, bint is_judged, char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps, void* own
) noexcept with gil:
    try:
        (<Replacement>slot.owner).call(is_judged, data, sizes, steps, own)
    except BaseException as error:
        raise_later(error)


cdef Py_ssize_t hand_back(
    const Slot* slot, const char* marks, char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps, void* own
) noexcept nogil:
    """Run NumPy's loop on each stretch of marked members, or on all if `marks` is null. Return their number."""
    cdef char* starts[MAX_ARRAYS]
    cdef Py_ssize_t[MOST_SIZES] stretch
    cdef Py_ssize_t first = 0, stop, total = 0
    cdef int index
    for index in range(slot.sizes):
        stretch[index] = sizes[index]
    while first < sizes[0]:
        stop = first if marks else sizes[0]
        while stop < sizes[0] and marks[stop]:
            stop += 1
        if stop > first:
            for index in range(slot.arrays):
                starts[index] = data[index] + first * steps[index]
            stretch[0] = stop - first
            slot.original(starts, stretch, steps, own)
        first, total = stop + 1, total + stop - first
    return total


cdef raise_later(error):
    """A loop cannot fail. What a signal handler raised is due once the gufunc has returned, as if we were not there."""
    if threading.get_ident() == threading.main_thread().ident:
        Py_INCREF(error)
        Py_AddPendingCall(raise_now, <void*>error)
    else:
        PyThreadState_SetAsyncExc(threading.get_ident(), type(error))


cdef int raise_now(void* pending) except -1:
    error = <object>pending
    Py_DECREF(error)
    raise error


enter_slot = enter

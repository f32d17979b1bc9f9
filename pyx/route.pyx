"""The one route of every call: adopt the operands, look up the checked plan, allocate, run, report."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy

from gpulinalg._operands import adopt
from gpulinalg._planning import make_plan, require_writable, working_operands

cnp.import_array()

cdef enum:
    MAX_PLANS = 1024

cdef dict plans = {}


cdef class Plan:
    """All that follows from the layouts of the arrays and the options."""

    cdef object checked
    cdef object allocate  # the results that `out` does not supply, then the status
    cdef object kernel  # None where an operand must be converted first, which changes its layout
    cdef Py_ssize_t results


def run(operation, tuple operands, tuple options, out):
    cdef tuple outs = () if out is None else operation.split_out(out)
    cdef tuple targets = outs, given, results
    cdef Plan plan
    restore = None
    if not (all_plain(operands, operation) and all_plain(outs, None)):
        operands, targets, restore = adopt(operation, operands, outs)
    given = operands
    plan = plan_for(operation, operands, options, targets)
    if targets or plan.kernel is None:
        require_writable(operation, targets)
        operands = working_operands(plan.checked, given, targets)
        if operands is not given:
            plan = plan_for(operation, operands, options, targets)
    results = targets + <tuple>plan.allocate()
    if plan.kernel(*(operands + results)):
        operation.raise_failure(operation.name, dict(zip(operation.operands, given)), results[len(results) - 1])
    if outs:
        results = outs
    elif restore is not None:
        results = tuple([restore(result) for result in results[: plan.results]])
    return results[0] if plan.results == 1 else operation.pack(results[: plan.results])


def forget_plans():
    plans.clear()


cdef Plan plan_for(operation, tuple operands, tuple options, tuple targets):
    cdef Plan plan
    key = (operation, layouts(operands + targets), options)
    try:
        plan = plans.get(key)
    except TypeError:  # an option that cannot be hashed is the rule's to refuse
        plan = None
    if plan is None:
        plan = Plan()
        plan.checked, plan.allocate, plan.kernel = make_plan(operation, operands, options, targets)
        plan.results = len(plan.checked.results)
        if len(plans) >= MAX_PLANS:
            plans.clear()
        plans[key] = plan
    return plan


cdef inline bint is_number(value):
    cdef type kind = type(value)
    return kind is float or kind is int or kind is complex or kind is bool


cdef bint all_plain(tuple values, operation) except -1:
    """Whether all are NumPy arrays of no subclass, or Python numbers where the operation takes those."""
    for value in values:
        if not (cnp.PyArray_CheckExact(value) or (is_number(value) and operation and operation.keeps_numbers)):
            return False
    return True


cdef tuple layouts(tuple arrays):
    """A key that is equal for two calls whose arrays have the same devices, dtypes, shapes and strides."""
    return tuple([layout(array) for array in arrays])


cdef layout(value):
    if is_number(value):
        return type(value)
    if not cnp.PyArray_CheckExact(value):
        return value.shape, value.strides, value.dtype, value.data.device_id
    cdef cnp.ndarray array = <cnp.ndarray>value
    cdef size_t length = cnp.PyArray_NDIM(array) * sizeof(cnp.npy_intp)
    cdef cnp.npy_intp dtype = 2 * cnp.PyArray_TYPE(array) + cnp.PyArray_ISBYTESWAPPED(array)
    cdef bytes key = PyBytes_FromStringAndSize(NULL, sizeof(dtype) + 2 * length)
    cdef char* cursor = PyBytes_AS_STRING(key)
    memcpy(cursor, &dtype, sizeof(dtype))
    if length:
        memcpy(cursor + sizeof(dtype), cnp.PyArray_DIMS(array), length)
        memcpy(cursor + sizeof(dtype) + length, cnp.PyArray_STRIDES(array), length)
    return key

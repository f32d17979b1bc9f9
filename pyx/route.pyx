"""The one route of every call: adopt the operands, look up the checked plan, allocate, run, report."""

import sys

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.object cimport Py_TYPE

from gpulinalg._errors import StrategyError
from gpulinalg._operands import adopt
from gpulinalg._planning import make_plan, require_writable, working_operands

cnp.import_array()

cdef enum:
    MAX_PLANS = 1024

cdef dict plans = {}
cdef object cupy_array = None  # the type, once CuPy is loaded
cdef object hidden_from_dynamo = None


cdef class Plan:
    """All that follows from the layouts of the arrays and the options."""

    cdef object checked
    cdef object allocate  # the results that `out` does not supply, then the status
    cdef object kernel  # None where an operand must be converted first, which changes its layout
    cdef Py_ssize_t results


def run(operation, tuple operands, tuple options, out):
    cdef tuple outs = () if out is None else operation.split_out(out)
    cdef tuple results
    try:
        if all_plain(operands, operation) and all_plain(outs, None):
            results = execute(operation, operands, options, outs)
        else:
            results = adopting()(operation, operands, options, outs)
    except StrategyError as error:  # such as when a CUDA graph is being captured
        operation.sign(error)
        raise
    if outs:
        results = outs
    return results[0] if len(results) == 1 else operation.pack(results)


cdef tuple execute(operation, tuple given, tuple options, tuple targets):
    """The results of a call on plain arrays."""
    cdef tuple operands = given, results
    cdef Plan plan = plan_for(operation, operands, options, targets)
    if targets or plan.kernel is None:
        require_writable(operation, targets)
        operands = working_operands(plan.checked, given, targets)
        if operands is not given:
            plan = plan_for(operation, operands, options, targets)
    results = plan.allocate()
    if targets:
        results = targets + results
    if plan.kernel(*(operands + results)):
        operation.raise_failure(operation.name, dict(zip(operation.operands, given)), results[len(results) - 1])
    return results[: plan.results]


cdef adopting():
    """Under torch.compile, Dynamo would trace each Python function that a call reaches, on tensors without data."""
    global hidden_from_dynamo
    if hidden_from_dynamo is None:
        disable = getattr(sys.modules.get("torch._dynamo"), "disable", None)
        if disable is None:
            return adopt_and_execute
        hidden_from_dynamo = disable(adopt_and_execute)
    return hidden_from_dynamo


def adopt_and_execute(operation, tuple values, tuple options, tuple outs):
    """The results of a call on anything else, as arrays of the library that lent the operands, if one did."""
    operands, targets, lender = adopt(operation, values, outs)
    if lender is None:
        return execute(operation, operands, options, targets)
    specs = plan_for(operation, operands, options, targets).checked.results
    if specs[0].device == "cpu":
        results = execute(operation, operands, options, targets)
        return outs or tuple([lender.wrap(result) for result in results])
    with lender.ordering(specs[0].device, values + outs):
        if not outs:
            outs, targets = lender.blanks(specs)
        results = execute(operation, operands, options, targets)
        return outs or tuple([lender.wrap(result) for result in results])


def forget_plans():
    plans.clear()


cdef Plan plan_for(operation, tuple operands, tuple options, tuple targets):
    cdef Plan plan
    key = (operation, layouts(operands + targets if targets else operands), options)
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


cdef bint is_cupy(value) except -1:
    global cupy_array
    if cupy_array is None:
        cupy_array = getattr(sys.modules.get("cupy"), "ndarray", None)
    return type(value) is cupy_array


cdef bint all_plain(tuple values, operation) except -1:
    """Whether all are NumPy or CuPy arrays of no subclass, or Python numbers where the operation takes those."""
    for value in values:
        if cnp.PyArray_CheckExact(value) or (is_number(value) and operation and operation.keeps_numbers):
            continue
        if not is_cupy(value):
            return False
    return True


cdef layouts(tuple arrays):
    """A key that is equal for two calls whose arrays have the same devices, dtypes, shapes and strides."""
    cdef Py_ssize_t words = 0
    cdef cnp.npy_intp* cursor
    cdef int axis
    for value in arrays:
        if cnp.PyArray_CheckExact(value):
            words += 2 + 2 * cnp.PyArray_NDIM(<cnp.ndarray>value)
        elif is_number(value):
            words += 1
        else:
            return tuple([any_layout(value) for value in arrays])
    # On the CPU it is one run of bytes, which is built and hashed several times faster than tuples are.
    key = PyBytes_FromStringAndSize(NULL, words * sizeof(cnp.npy_intp))
    cursor = <cnp.npy_intp*>PyBytes_AS_STRING(key)
    for value in arrays:
        cursor[0] = <cnp.npy_intp>Py_TYPE(value)
        if not is_number(value):
            array = <cnp.ndarray>value
            cursor[0] = cnp.PyArray_NDIM(array)
            cursor[1] = 2 * cnp.PyArray_TYPE(array) + cnp.PyArray_ISBYTESWAPPED(array)
            for axis in range(cnp.PyArray_NDIM(array)):
                cursor[2 + 2 * axis] = cnp.PyArray_DIM(array, axis)
                cursor[3 + 2 * axis] = cnp.PyArray_STRIDE(array, axis)
            cursor += 1 + 2 * cnp.PyArray_NDIM(array)
        cursor += 1
    return key


cdef any_layout(value):
    if is_number(value):
        return type(value)
    return value.shape, value.strides, value.dtype, None if cnp.PyArray_CheckExact(value) else value.data.device_id

"""The one route of every call: adopt the operands, look up the checked plan, allocate, run, report."""

import sys

cimport cython
cimport numpy as cnp

from pyx.core.keys cimport is_number, key_of, kinds_of

from gpulinalg._core.errors import StrategyError
from gpulinalg._core.operands import adopt
from gpulinalg._core.planning import make_plan, refuse, require_writable, working_operands

cnp.import_array()

cdef enum:
    MAX_PLANS = 1024

cdef dict plans = {}
cdef object cupy_array = None  # the type, once CuPy is loaded
cdef list hidden_from_dynamo = []  # a variable could be replaced under another thread's feet


cdef class Plan:
    """All that follows from the options, and from the arrays' key."""

    cdef object checked
    cdef object allocate  # the results that `out` does not supply, then the status; None for an elastic plan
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


def fill(operation, tuple operands, tuple options, tuple targets):
    """For NumPy's loops, whose arrays have the working dtypes and do not overlap. The call does not check values."""
    cdef Plan plan = plan_for(operation, operands, options, targets)
    if plan.allocate is None:
        plan.kernel(operands, options, targets)
    else:
        plan.kernel(*(operands + targets))


cdef tuple execute(operation, tuple given, tuple options, tuple targets):
    """The results of a call on plain arrays."""
    cdef tuple operands = given, results
    cdef Plan plan = plan_for(operation, operands, options, targets)
    if targets or plan.kernel is None:
        require_writable(operation, targets)
        operands = working_operands(plan.checked, given, targets)
        if operands is not given:
            plan = plan_for(operation, operands, options, targets)
    if plan.allocate is None:
        results = plan.kernel(operands, options, targets)
        if results is None:
            refuse(operation, given, options, targets)
        return results
    results = plan.allocate(*operands)
    if targets:
        results = targets + results
    if plan.kernel(*(operands + results)):
        raise plan.checked.problem.routine.failure(operation, given, results[len(results) - 1])
    return results[: plan.results]


cdef adopting():
    """Under torch.compile, Dynamo would trace each Python function that a call reaches, on tensors without data."""
    if not hidden_from_dynamo:
        disable = getattr(sys.modules.get("torch._dynamo"), "disable", None)
        if disable is None:
            return adopt_and_execute
        hidden_from_dynamo.append(disable(adopt_and_execute))
    return hidden_from_dynamo[0]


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
    cdef tuple arrays = operands + targets if targets else operands
    cdef Plan plan
    if operation.elastic:
        elastic_key = (operation, kinds_of(arrays), options[1:] if len(options) > 1 else ())
        plan = look_up(elastic_key)
        if plan is not None:
            return plan
    key = (operation, key_of(arrays, operation.rigid_axes), options)
    plan = look_up(key)
    if plan is None:
        plan = Plan()
        plan.checked, plan.allocate, plan.kernel = make_plan(operation, operands, options, targets)
        plan.results = len(plan.checked.results)
        if len(plans) >= MAX_PLANS:
            plans.clear()
        plans[elastic_key if plan.allocate is None else key] = plan
    return plan


cdef inline Plan look_up(tuple key):
    try:
        with cython.critical_section(plans):  # Cython borrows the plan before it owns it
            return plans.get(key)
    except TypeError:  # an option that cannot be hashed is the rule's to refuse
        return None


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

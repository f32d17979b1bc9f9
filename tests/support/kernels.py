"""Forces each kernel that can serve a call."""

from unittest import mock

import gpulinalg as gl
from gpulinalg._core import kernels, route
from gpulinalg._core.errors import FailedMemberError
from tests.support.cases import naming
from tests.support.layouts import same_bits
from tests.table import ROWS
from tests.table.row import Sample

FUSED = {"lanes", "lane stream", "tiles", "stream"}  # on the CPU
_CHECKS = {(row.name, row.variant): row.check for row in ROWS}


def by_each_kernel(function, *args, **options):
    """By the kernel's id: its result, or its error over a failed member."""
    results = {}
    with mock.patch.object(kernels, "choose", wraps=kernels.choose) as choose:
        gl.explain(function, *args, **options)
        for kernel in kernels.candidates(choose.call_args.args[0]):
            choose.return_value = kernel, "the test forces it"
            route.forget_plans()
            try:
                results[kernel.id] = function(*args, **options)
            except FailedMemberError as error:
                results[kernel.id] = error
            finally:
                route.forget_plans()
    return results


def assert_fused_agree(results, expected):
    different = [kernel for kernel in FUSED & results.keys() if not same_bits(results[kernel], expected)]
    assert not different


def assert_all_right(backend, function, *args, fused_agree=True, **options):
    """Return the kernels that served the call. Only LU and the triangular solves promise that the fused ones agree."""
    sample = Sample(*args, **options)
    with naming(function, sample, args[0].strides):
        results = by_each_kernel(function, *args, **options)
        if fused_agree:
            assert_fused_agree(results, results["tiles"])
        for kernel in ("tiles", "batched") if fused_agree else results:
            with naming(kernel):
                _CHECKS[function.__name__, options.get("assume_a", "")](sample, results[kernel], backend)
    return results.keys()

"""The SVD's kernels for large batches, and the steps around cuSOLVER."""

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg._core import route
from tests.gpu.calls import BATCHED, FUSED, LOOPED, device_array_at
from tests.ops.spectral.test_svd import awkward, lapack_kinds
from tests.support.layouts import same_bits
from tests.support.matrices import gaussian
from tests.support.singular_values import assert_svd

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


@pytest.fixture
def replanned(monkeypatch):
    """For a test that changes what plans are made from."""
    route.forget_plans()
    yield monkeypatch
    route.forget_plans()


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 3), "float32"), ((4, 60), "complex64"), ((11, 10), "float32"), ((23, 21), "float64")]
)
def test_the_kernel_of_a_large_batch_in_either_order_of_threads(shape, dtype, replanned):
    """The last block has spare teams, and in the last case the vectors stay in shared memory."""
    replanned.setattr("gpulinalg._gpu.tiling.SPECIALISED_ELEMENTS", 1)
    A = np.concatenate([lapack_kinds(shape, np.dtype(dtype)), awkward(17, shape, np.dtype(dtype))])
    forward = FUSED.run(gl.svd, A, full_matrices=False)
    assert_svd(A, forward, False)
    replanned.setenv("CUDASIM_ORDER", "reverse")  # a real card simply runs it again
    A[0] = np.nan
    reverse = FUSED.run(gl.svd, A, full_matrices=False)
    assert all(np.isnan(part[0]).all() for part in reverse)
    assert same_bits(*(tuple(part[1:] for part in parts) for parts in (forward, reverse)))


def test_close_values_converge_when_reciprocals_are_an_ulp_off(replanned):
    """A card's are, but the simulator rounds them correctly."""
    from gpulinalg._gpu import compile as compiling

    plain = compiling._sources("spectral/svd.cu")
    line = 'asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));'
    hashed = "(bits << 9 ? ((bits + 1) * 2654435761u >> 16) % 3 - 1 : 0)"
    rough = f"const unsigned bits = __float_as_uint(x); {line} x = __uint_as_float(__float_as_uint(x) + {hashed});"
    assert line in plain["common/divisor.cuh"]
    sources = plain | {"common/divisor.cuh": plain["common/divisor.cuh"].replace(line, rough)}
    replanned.setattr(compiling, "_sources", lambda _: sources)
    replanned.setattr(compiling, "_loaded", {})
    left, right = np.linalg.qr(gaussian((2, 3000, 4, 4), "float64"))[0]
    A = (left * (1 + np.arange(3000)[:, None, None] % 3 * np.arange(4) * 2.0**-23) @ right).astype("float32")
    assert_svd(A, FUSED.run(gl.svd, A), True)


@pytest.mark.sanitized
@pytest.mark.parametrize("backend", [LOOPED, BATCHED], ids=str)
def test_the_batch_is_split_for_the_library(backend, replanned):
    replanned.setattr("gpulinalg._gpu.resident._WORKSPACE_BYTES", 3000)
    replanned.setattr("gpulinalg._ops.spectral.svd_cusolver._MOST_BATCH", 2)
    A = gaussian((13, 3, 4), "complex64")
    assert_svd(A, backend.run(gl.svd, A), True)


@pytest.mark.parametrize(("backend", "routine"), [(LOOPED, "_gesvd"), (BATCHED, "_gesvdj_batched")], ids=str)
def test_what_the_library_spoils_is_done_again(backend, routine, replanned):
    from gpulinalg._ops.spectral import svd_cusolver

    library = getattr(svd_cusolver, routine)

    def erratic(*arguments):
        library(*arguments)
        member = arguments[-2]
        device_array_at(member(0).info, 1, "int32").set(np.int32([4]))
        device_array_at(member(0).values, 1, "float32").set(np.float32([9]))
        for address in (member(1).values, member(2).left, member(3).right):
            device_array_at(address, 1, "float32").set(np.float32([np.nan]))

    replanned.setattr(svd_cusolver, routine, erratic)
    A = gaussian((5, 3, 4), "complex64")
    assert_svd(A, backend.run(gl.svd, A), True)


def test_the_largest_thin_matrix_that_is_promised():
    A = gaussian((2, 256, 16), "complex128")
    assert_svd(A, FUSED.run(gl.svd, A, full_matrices=False), False)


def test_a_graph_can_capture_it():
    A = gaussian((5, 3, 3), "float64")
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        a = cupy.asarray(2 * A)
        out = gl.svd(a)
        a.set(A)
        stream.begin_capture()
        gl.svd(a, out=out)
        stream.end_capture().launch()
        stream.synchronize()
    assert_svd(A, FUSED.get(out), True)


def test_batched_names_its_limit():
    with pytest.raises(gl.StrategyError, match=r"at most 32 rows.*33 x 2"):
        BATCHED.run(gl.svd, np.ones((33, 2)))

"""What `matmul`, `matvec` and `vecdot` promise beyond their rows in the operation table."""

import itertools
import tracemalloc

import numpy as np
import pytest
import sympy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gpulinalg as gl
from gpulinalg._core.operation import Operation
from gpulinalg._core.route import forget_plans
from gpulinalg.meta import Spec
from tests.support import layouts
from tests.support.backends import WITHOUT_STRATEGY, each_dtype, on
from tests.support.cases import naming
from tests.support.layouts import blank, same_bits
from tests.table.contract import values
from tests.table.members import adjoint, assert_product

everywhere = on(among=WITHOUT_STRATEGY)
on_cpu, on_gpu = (on(device, among=WITHOUT_STRATEGY) for device in ("cpu", "cuda"))
ADJOINTS = list(itertools.product([False, True], repeat=2))


def interleaved(array):
    """The first axis has the unit stride."""
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 0, -1)), -1, 0)


def flags(adjoints):
    return dict(zip(("adjoint_a", "adjoint_b"), adjoints, strict=True))


def operands(a, b, dtype, adjoint_a=False, adjoint_b=False):
    """For a product of these shapes."""
    A, B = values(a, dtype, 0), values(b, dtype, 1)
    return adjoint(A) if adjoint_a else A, adjoint(B) if adjoint_b else B


@everywhere
def test_float32_is_not_rounded_to_tf32(backend):
    vector = np.float32([4097.25, 1 + 2.0**-23, 3, 1])
    product = backend.run(gl.matmul, np.tile(np.eye(4, dtype="f4"), (100000, 1, 1)), vector)
    assert same_bits(product, np.tile(vector, (100000, 1)))


@everywhere
@settings(max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_shapes_layouts_and_dtypes(backend, data):
    m, k, n = (data.draw(st.sampled_from([2, 3, 4, 5, 9, 17, 33, 1] * 3 + [0])) for _ in range(3))
    batch = data.draw(st.lists(st.sampled_from([2, 3, 37, 1] * 3 + [0]), max_size=2))
    codes = st.sampled_from("Dq" if backend.on_gpu else "dddfFFDDe?bHq")
    choices = st.sampled_from(layouts.STRIDED + (() if backend.on_gpu else layouts.MISALIGNED))
    adjoints, hosted, placed = data.draw(st.sampled_from(ADJOINTS)), [], []
    for seed, core in enumerate([(m, k), (k, n)]):
        own = [data.draw(st.sampled_from([size] * 3 + [1])) for size in batch[data.draw(st.integers(0, 2)) :]]
        shape = data.draw(st.sampled_from([(*own, *core[:: -1 if adjoints[seed] else 1])] * 7 + [(k,)]))
        stored = values([data.draw(st.sampled_from([size] * 9 + [1])) for size in shape], data.draw(codes), seed)
        hosted.append(np.broadcast_to(stored, shape))
        placed.append(np.broadcast_to(backend.arranged(data.draw(choices), stored), shape))
    options = flags(adjoints)
    spec = gl.meta.matmul(*placed, **options)
    out = backend.arranged(data.draw(choices), blank(spec.shape, spec.dtype)) if data.draw(st.booleans()) else None
    assert_product(backend.get(gl.matmul(*placed, **options, out=out)), *hosted, *adjoints)


@on_cpu
@each_dtype
def test_every_edge_of_every_kernel(backend, dtype):
    """Sizes around the vectors, tiles and blocks, and sums that go in pieces."""
    rng, kernels = np.random.default_rng(0), set()
    shapes = [(45, *rng.integers(1, 5, 3)) for _ in range(25)] + [(35, *rng.integers(1, 20, 3)) for _ in range(25)]
    shapes += [(2, rng.integers(1, 14), rng.integers(1, 40), n) for n in range(1, 67, 2)]
    shapes += [(2, rng.integers(1, 8), rng.integers(60, 600), rng.integers(1, 8)) for _ in range(15)]
    shapes += [(33, 2, 300, 2), (2, 2, 4200, 3), (2, 150, 150, 150), (3, 1, 20_000, 1)]
    for turn, (count, m, k, n) in enumerate(shapes):
        for adjoints, shared in itertools.product(ADJOINTS, (None, turn % 2)):
            A, B = (
                x[0] if side == shared else interleaved(x) if turn % 3 == 0 and count > 3 else x
                for side, x in enumerate(operands((count, m, k), (count, k, n), dtype, *adjoints))
            )
            options = flags(adjoints)
            kernels.add(kernel := gl.explain(gl.matmul, A, B, **options).kernel)
            with naming(A.shape, B.shape, adjoints, kernel):
                assert_product(gl.matmul(A, B, **options), A, B, *adjoints)
    assert kernels >= {"SIMD lanes", "register tiles", "SIMD dot products"}


@on("cpu", among=WITHOUT_STRATEGY[-2:])
@pytest.mark.parametrize("dtype", ["i4", "f4", "c16"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((20_011, 3, 3), (20_011, 3, 3)),
        ((1001, 1, 6, 6), (5, 6, 6)),
        ((2, 90, 70), (2, 70, 50)),
        ((2, 300, 200), (2, 200, 250)),
        ((500, 3, 1, 64), (3, 64, 64)),
    ],
)
def test_work_divided_among_threads(backend, a, b, dtype, use_threads):
    use_threads(3)
    A, B = operands(a, b, dtype, adjoint_b=True)
    assert_product(gl.matmul(A, B, adjoint_b=True), A, B, adjoint_b=True)


@on_cpu
@pytest.mark.parametrize("arrange", layouts.STRIDED)
def test_short_columns_write_nothing_beyond_out(backend, arrange):
    for dtype, m, n in itertools.product(["f4", "f8", "c8"], (1, 3, 11), (2, 3, 5, 7)):
        A, B = operands((70, m, 4), (70, 4, n), dtype)
        whole = arrange(blank((72, m, n), dtype))
        with naming(dtype, m, n):
            assert_product(gl.matmul(A, B, out=whole[1:-1]), A, B)
            assert same_bits(whole[[0, -1]], blank((2, m, n), dtype))


@each_dtype
@pytest.mark.parametrize("shape", [(9, 6, 200), (3, 200, 6), (2, 80, 500)])
def test_a_matrix_times_its_own_adjoint_is_hermitian(dtype, shape, use_threads):
    use_threads(1)  # or a few large members are divided into tiles, which BLAS rounds unalike
    A = values(shape, dtype, 0)
    for options in {"adjoint_a": True}, {"adjoint_b": True}:
        product = gl.matmul(A, A, **options)
        assert_product(product, A, A, **options)
        assert (product == product.conj().mT).all()


@everywhere
@pytest.mark.parametrize("n", [2, 3, 7, 13])
def test_nan_and_infinity_stay_in_their_members(backend, n):
    A, B = operands((67, n, n), (67, n, n), "f4")
    expected = backend.run(gl.matmul, A, B)
    A[1::2, 0, 0], B[1::2, -1, -1] = np.nan, np.inf
    product = backend.run(gl.matmul, A, B)
    assert same_bits(product[::2], expected[::2])
    assert same_bits(product[1::2, 1:, :-1], expected[1::2, 1:, :-1])
    assert np.isnan(product[1::2, 0]).all()


@pytest.mark.parametrize("n", [2, 16, 200])
@pytest.mark.parametrize("arrange", [layouts.c_order, layouts.column_major, layouts.spaced, interleaved])
def test_neither_an_adjoint_nor_a_shared_matrix_is_copied(n, arrange):
    A = arrange(values((400_000 // n**2, n, n), "c8", 0))
    for (adjoint_a, adjoint_b), B in itertools.product(ADJOINTS, (A, A[0].copy())):
        out = gl.matmul(A, B, adjoint_a=adjoint_a, adjoint_b=adjoint_b)
        tracemalloc.start()
        gl.matmul(A, B, adjoint_a=adjoint_a, adjoint_b=adjoint_b, out=out)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < A.nbytes / 50


def test_new_batches_and_sizes_share_one_plan(monkeypatch):
    A = values((40, 5, 5), "f8", 0)
    gl.matmul(A, A)
    monkeypatch.setattr(Operation, "check", None)
    for count in range(40):
        assert_product(gl.matmul(A[:count, : count % 5], A[0]), A[:count, : count % 5], A[0])


def test_sizes_stay_symbolic_and_must_be_provably_equal():
    b, m, k, n = sympy.symbols("b m k n")
    assert gl.meta.matmul(Spec((b, k, m), "f4"), Spec((k, n), "i8"), adjoint_a=True) == Spec((b, m, n), "f8")
    with pytest.raises(gl.ShapeError, match="matvec: A has shape"):
        gl.meta.matvec(Spec((b, m, k), "f4"), Spec((b, m), "f4"))


@on_gpu
@pytest.mark.parametrize(
    ("a", "b", "dtype", "adjoints", "arrange"),
    [
        ((20_011, 3, 3), (20_011, 3, 3), "f4", (False, False), layouts.c_order),
        ((5003, 5, 7), (5003, 7, 6), "c8", (True, False), interleaved),
        ((6, 6), (7507, 6, 6), "c16", (True, True), layouts.c_order),
        ((199, 6, 223), (199, 223, 6), "c16", (False, True), layouts.c_order),
        ((17, 1, 27, 19), (23, 19, 23), "f8", (False, False), layouts.spaced),
        ((11_003, 8, 1), (11_003, 1, 5), "i4", (False, False), layouts.column_major),
    ],
)
def test_large_batches_take_the_tiles(backend, a, b, dtype, adjoints, arrange):
    hosted, options = operands(a, b, dtype, *adjoints), flags(adjoints)
    A, B = (backend.arranged(arrange, x) for x in hosted)
    assert gl.explain(gl.matmul, A, B, **options).kernel == "shared-memory tiles"
    product = gl.matmul(A, B, **options)
    assert_product(product.get(), *hosted, *adjoints)
    out = backend.arranged(arrange, blank(product.shape, product.dtype))
    assert_product(backend.get(gl.matmul(A, B, **options, out=out)), *hosted, *adjoints)


@on_gpu
@pytest.mark.sanitized
@pytest.mark.parametrize("least_staged", [0, 2**19], ids=["tiles", "plain"])
def test_ragged_blocks_chunks_and_tiles(backend, least_staged, monkeypatch):
    monkeypatch.setattr("gpulinalg._gpu.tiling.SPECIALISED_ELEMENTS", least_staged)
    forget_plans()
    try:
        for a, b, dtype in [((301, 5, 3), (301, 3, 7), "f4"), ((61, 3, 43), (61, 43, 5), "c16")]:
            A, B = operands(a, b, dtype, adjoint_b=True)
            placed = backend.put(A), backend.put(B)
            kernel = gl.explain(gl.matmul, *placed, adjoint_b=True).kernel
            assert kernel == ("strided sums of products" if least_staged else "shared-memory tiles")
            assert_product(gl.matmul(*placed, adjoint_b=True).get(), A, B, adjoint_b=True)
    finally:
        forget_plans()


@on_gpu
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("n", "most"), [(4, 1.02), (23, 1.5)])
def test_the_tiles_are_bound_by_memory(backend, dtype, n, most):
    cudasim = pytest.importorskip("cudasim")
    A, B = (backend.put(values((180_000 // n**2, n, n), dtype, seed)) for seed in (0, 1))
    with cudasim.profile() as profile:
        gl.matmul(A, B)
    (launch,) = profile.launches
    assert max(launch.bounds.values()) <= most * 3 * A.nbytes / 3e12


@on_gpu
@pytest.mark.parametrize("adjoints", ADJOINTS)
@pytest.mark.parametrize("arrange", [layouts.c_order, layouts.column_major])
def test_large_members_take_cublas(backend, adjoints, arrange):
    hosted, options = operands((3, 150, 170), (3, 170, 160), "c8", *adjoints), flags(adjoints)
    A, B = (backend.arranged(arrange, x) for x in hosted)
    explanation = gl.explain(gl.matmul, A, B, **options)
    assert explanation.kernel == "cuBLAS"
    assert "in place" in explanation.reason or arrange is layouts.column_major
    assert_product(gl.matmul(A, B, **options).get(), *hosted, *adjoints)

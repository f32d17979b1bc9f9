"""What `tensordot` and `inner` promise beyond their rows in the operation table."""

import itertools
import math
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy
import threadpoolctl
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gpulinalg as gl
from gpulinalg._core.operation import Operation
from gpulinalg._core.route import forget_plans
from gpulinalg._ops.products import plan
from gpulinalg.meta import Spec
from tests.support import layouts
from tests.support.backends import WITHOUT_STRATEGY, each_dtype, on
from tests.support.layouts import blank, same_bits
from tests.support.processes import python, run_alone
from tests.table.contract import assert_contraction, values

everywhere = on(among=WITHOUT_STRATEGY)
on_gpu = on("cuda", among=WITHOUT_STRATEGY)

# Each makes NumPy copy its first operand.
COPIED_BY_NUMPY = [
    ((20, 64, 64), (64, 8), (1, 0)),
    ((20, 64, 64), (64,), (1, 0)),
    ((4, 200, 200), (4, 6, 200), ([0, 2], [0, 2])),
]


@everywhere
def test_integers_keep_their_low_bits_and_wrap(backend):
    assert backend.run(gl.inner, np.array([2**53, 1]), np.array([1, 1])).item() == 2**53 + 1
    assert backend.run(gl.inner, np.uint16([65535]), np.uint16([65535])).item() == 1


@everywhere
@settings(max_examples=120, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_axes_layouts_and_dtypes(backend, data):
    sizes = st.sampled_from([2, 3, 5, 17, 1] * 4 + [0])
    free_a, free_b, paired = (data.draw(st.lists(sizes, max_size=most)) for most in (2, 1, 3))
    codes = st.sampled_from("dq" if backend.on_gpu else "dddfFDe?bHq")
    choices = st.sampled_from(layouts.STRIDED + (() if backend.on_gpu else layouts.MISALIGNED))
    hosted, operands, axes = [], [], []
    for seed, free in enumerate([free_a, free_b]):
        shape = [data.draw(st.sampled_from([size] * 5 + [1])) for size in paired] + free
        order = data.draw(st.permutations(range(len(shape))))
        shape = [shape[axis] for axis in order]
        stored = values([data.draw(st.sampled_from([size] * 7 + [1])) for size in shape], data.draw(codes), seed)
        hosted.append(np.broadcast_to(stored, shape))
        operands.append(np.broadcast_to(backend.arranged(data.draw(choices), stored), shape))
        axes.append([order.index(axis) - data.draw(st.sampled_from([0, len(shape)])) for axis in range(len(paired))])
    spec = gl.meta.tensordot(*operands, axes)
    out = backend.arranged(data.draw(choices), blank(spec.shape, spec.dtype)) if data.draw(st.booleans()) else None
    assert_contraction(backend.get(gl.tensordot(*operands, axes, out=out)), *hosted, axes)


@on("cpu", among=WITHOUT_STRATEGY[-2:])
@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "c16"])
@pytest.mark.parametrize(
    ("a", "b", "axes"),
    [
        ((30, 97, 20), (30, 65, 20), ([0, 2], [0, 2])),
        ((5, 70, 97), (70, 65), (1, 0)),
        ((4001,), (130,), 0),
        ((25_001,), (25_001,), 1),
        ((129, 200), (200, 97), 1),
    ],
)
def test_work_divided_among_threads_and_into_pieces(backend, a, b, axes, dtype, use_threads):
    use_threads(3)
    a, b = values(a, dtype, 0), values(b, dtype, 1)
    assert_contraction(gl.tensordot(a, b, axes), a, b, axes)


@on("cpu", among=WITHOUT_STRATEGY)
@each_dtype
@pytest.mark.parametrize(("count", "terms", "columns"), [(203, 2, 2), (41, 5, 3), (7, 101, 9), (3, 250, 31)])
def test_a_small_matrix_times_many_strided_vectors(backend, dtype, count, terms, columns, use_threads):
    use_threads(3)
    b = values((terms, columns), dtype, 1)
    for axis, arrange in itertools.product((1, 2), layouts.STRIDED):
        a = values((count, terms, 100) if axis == 1 else (count, 100, terms), dtype, 0).repeat(2, -1)[..., ::2]
        assert gl.explain(gl.tensordot, a, arrange(b), (axis, 0)).strategy == "fused"
        assert_contraction(gl.tensordot(a, arrange(b), (axis, 0)), a, b, (axis, 0))
        out = arrange(blank((columns, count, 100), dtype))
        assert_contraction(gl.tensordot(b, a, (0, axis), out=out), b, a, (0, axis))
        assert_contraction(gl.tensordot(arrange(a), b, (axis, 0)), a, b, (axis, 0))


@each_dtype
def test_thin_products_cancel_to_a_positive_zero_and_keep_nan_in_its_row(dtype):
    a, b = np.ones((50, 4), dtype)[:, ::2], np.array([[1, 0], [-1, 0]], dtype)
    a[7, 0] = np.nan
    assert gl.explain(gl.tensordot, a, b, 1).strategy == "fused"
    product = gl.tensordot(a, b, 1)
    assert np.isnan(product[7]).all()
    assert same_bits(np.delete(product, 7, 0), np.zeros((49, 2), dtype))


@each_dtype
def test_an_operand_with_itself_is_symmetric_and_its_plan_serves_others(dtype):
    a, b = values((37, 50), dtype, 0), values((37, 50), dtype, 1)
    for axis in 0, 1:
        square = gl.tensordot(a, a, (axis, axis))
        assert same_bits(square, square.T)
        assert_contraction(square, a, a, (axis, axis))
        assert_contraction(gl.tensordot(a, b, (axis, axis)), a, b, (axis, axis))


@each_dtype
def test_an_operand_with_itself_along_other_axes_is_not_symmetric(dtype):
    a = values((37, 37), dtype, 0)
    assert_contraction(gl.tensordot(a, a, 1), a, a, 1)


@each_dtype
def test_sliding_windows_whose_rows_overlap(dtype):
    a, b = np.lib.stride_tricks.sliding_window_view(values((90,), dtype, 0), 40), values((40, 37), dtype, 1)
    assert_contraction(gl.tensordot(a, b, 1), a, b, 1)


@each_dtype
def test_axes_too_long_for_blas_go_in_pieces(dtype, monkeypatch):
    monkeypatch.setattr(plan, "_LONGEST_FOR_BLAS", 40)
    a, b = values((41, 101), dtype, 0), values((101, 43), dtype, 1)
    forget_plans()
    try:
        for left, right in (a, b), (a, a.T), (a[0], b), (a, b[:, 0]):
            assert_contraction(gl.tensordot(left, right, 1), left, right, 1)
    finally:
        forget_plans()


def test_a_long_float32_sum_against_an_axis_of_size_one_keeps_growing():
    ones = np.broadcast_to(np.ones(2, "f4"), (2**24 + 2**20, 2))
    assert gl.tensordot(np.ones(1, "f4"), ones, 1).tolist() == [len(ones)] * 2


@everywhere
def test_one_true_term_is_found_wherever_it_lies(backend):
    terms = np.eye(150, dtype=bool)
    for axes in (1, 1), (1, 0), (0, 0):
        assert same_bits(backend.run(gl.tensordot, terms, terms, axes), terms)


@everywhere
def test_an_axis_of_size_one_has_the_other_operand_summed_first(backend):
    assert backend.run(gl.tensordot, np.array([math.inf]), np.array([2.0, -1]), 1) == math.inf
    assert backend.run(gl.tensordot, np.int8([100, 100]), np.array([1.0]), 1) == 200


@everywhere
def test_a_scalar_multiplies_as_numpy_multiply_does(backend):
    array = np.array([math.nan, math.inf, -1, 1])
    for product in backend.run(gl.inner, 0.0, array), backend.run(gl.inner, array, np.array(0.0)):
        assert np.isnan(product[:2]).all()
        assert same_bits(product[2:], np.array([-0.0, 0.0]))
    assert backend.run(gl.inner, 2.0, np.ones(2, "f4")).dtype == np.inner(2.0, np.ones(2, "f4")).dtype


@everywhere
def test_float32_subnormals_are_not_flushed(backend):
    tiny, ones = np.full((2, 3), 2.0**-140, "f4"), np.ones((2, 3), "f4")
    assert (backend.run(gl.inner, tiny, ones) == 3 * 2.0**-140).all()
    assert (backend.run(gl.inner, tiny, ones.astype("f8")) == 3 * 2.0**-140).all()
    assert (backend.run(gl.inner, np.float32(2), tiny) == 2.0**-139).all()
    assert (backend.run(gl.inner, tiny[0, 0], ones) == 2.0**-140).all()
    assert (backend.run(gl.tensordot, tiny, ones[:1], 1) == 3 * 2.0**-140).all()


def test_a_thin_product_with_very_long_sums_is_as_accurate_as_blas():
    a, b = np.full((100, 2**16), 0.1, "f4", order="F"), np.ones((2**16, 4), "f4")
    exact = float(a[0, 0]) * 2**16
    assert abs(gl.tensordot(a, b, 1) - exact).max() <= max(2 * abs(a @ b - exact).max(), 30 * 2.0**-23 * exact)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
@pytest.mark.parametrize("terms", [8000, 300_000])
def test_long_sums_down_a_few_columns_are_not_added_term_by_term(dtype, terms):
    a, b = np.full((terms, 3), 0.1, dtype), np.ones((terms, 2), dtype)
    for product in gl.tensordot(a, b, (0, 0)), gl.matmul(a.T, b):
        np.testing.assert_allclose(product, complex(a[0, 0]) * terms, rtol=2e-5)


def test_a_long_float32_sum_outside_blas_keeps_growing():
    ones = np.broadcast_to(np.float32(1), 2**24 + 2**20)
    assert gl.inner(ones, ones) == ones.size


@everywhere
@pytest.mark.parametrize(("a", "b"), [((70_000,), (70_000,)), ((3000, 40), (3000,))])
def test_long_integer_sums_with_few_results(backend, a, b):
    a, b = values(a, "i8", 0), values(b, "i8", 1)
    assert_contraction(backend.run(gl.tensordot, a, b, (0, 0)), a, b, (0, 0))


@pytest.mark.slow
@everywhere
def test_more_terms_than_32_bits_count(backend):
    a = np.zeros(2**31 + 5, "f4")
    a[[0, 2**30, -1]] = 1, 2, 3
    a = backend.put(a)
    assert gl.inner(a, a) == 14


def extra_bytes(*args):
    gl.tensordot(*args)
    tracemalloc.start()
    try:
        size = gl.tensordot(*args).nbytes
        return tracemalloc.get_traced_memory()[1] - size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("a", "b", "axes"), COPIED_BY_NUMPY)
def test_what_numpy_copies_is_read_in_place(a, b, axes):
    a, b = np.ones(a), np.ones(b)
    assert extra_bytes(a, b, axes) < a.nbytes / 50


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_broadcast_operand_is_not_expanded(dtype):
    a = np.broadcast_to(np.ones((20, 20), dtype), (1000, 20, 20))
    assert extra_bytes(a, np.ones(20), 1) < a.nbytes / 50
    assert extra_bytes(a, np.ones(1000), (0, 0)) < a.nbytes / 50


@on_gpu
@pytest.mark.parametrize(("a", "b", "axes"), [*COPIED_BY_NUMPY[:2], ((30, 40), (50, 30), (0, 1))])
def test_cublas_reads_in_place_and_nothing_waits(backend, a, b, axes):
    cudasim = pytest.importorskip("cudasim")
    hosted = values(a, "f4", 0), values(b, "f4", 1)
    a, b = map(backend.put, hosted)
    with cudasim.trace() as trace:
        result = gl.tensordot(a, b, axes)
    assert [event.name for event in trace.events] == ["cublasSgemmStridedBatched"]
    assert_contraction(result.get(), *hosted, axes)


@on_gpu
def test_our_kernel_is_one_launch_and_a_host_scalar_costs_no_wait(backend):
    cudasim = pytest.importorskip("cudasim")
    a = backend.put(values((3, 4, 5), "i8", 0))
    for call, launches in [((a, a, (1, 1)), 1), ((2, a, 0), 2)]:  # CuPy uploads a scalar with a kernel
        with cudasim.trace() as trace:
            gl.tensordot(*call)
        assert len(trace.launches) == len(trace.events) == launches


@pytest.mark.gpu
def test_cupy_tf32_changes_nothing():
    code = """if True:
        import cupy, numpy, gpulinalg as gl
        a = cupy.asarray(numpy.full((256, 256), 1 + 2**-12, "f4"))
        assert (gl.inner(a, cupy.asarray(numpy.eye(256, dtype="f4"))).get() == 1 + 2**-12).all()
    """
    finished = python(code, CUPY_TF32="1")
    assert finished.returncode == 0, finished.stderr


@on_gpu
def test_a_graph_refuses_cublas_and_working_copies(backend):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        floats, integers = backend.put(np.eye(4)), backend.put(np.eye(4, dtype="i8"))
        for other, match in (floats, "cuBLAS"), (integers, "working copy"):
            out = gl.inner(floats, other)
            stream.begin_capture()
            with pytest.raises(gl.StrategyError, match=match):
                gl.inner(floats, other, out=out)
            stream.end_capture()


def test_sizes_stay_symbolic_and_must_be_provably_equal():
    m, k, n = sympy.symbols("m k n")
    assert gl.meta.tensordot(Spec((m, 2 * k, 1), "f4"), Spec((k + k, m, n), "i8")) == Spec((m, n), "f8")
    with pytest.raises(gl.ShapeError, match="inner: a has shape"):
        gl.meta.inner(Spec((m, k), "f4"), Spec((n,), "f4"))


def test_every_spelling_of_axes_is_served_and_a_float_finds_no_plan():
    a = values((3, 3), "f8", 0)
    expected = gl.tensordot(a, a, 1)
    for axes in np.int64(1), np.array(1), [1, 0], (-1, [0]), np.array([[1], [0]]), (range(1, 2), (np.int8(0),)):
        assert same_bits(gl.tensordot(a, a, axes), expected)
    with pytest.raises(TypeError, match="axes must be"):
        gl.tensordot(a, a, 1.0)


def random_call(rng):
    """Few sizes and dtypes, so that calls often differ in one respect only. Some have sizes or axes that do not fit."""
    sizes, dtype = [0, 1, 2, 2, 3, 3, 3, 17, 18], rng.choice(list("ddFqe"))
    paired = rng.choice(sizes, rng.integers(3)).tolist()
    operands, axes = [], []
    for seed in 0, 1:
        shape = [rng.choice([size] * 12 + [1, 4]) for size in paired] + rng.choice(sizes, rng.integers(3)).tolist()
        order = rng.permutation(len(shape)).tolist()
        arrange = rng.choice([np.asarray, *layouts.STRIDED, *layouts.MISALIGNED])
        operands.append(arrange(values([shape[axis] for axis in order], dtype, seed)))
        axes.append([order.index(axis) + rng.choice([0] * 20 + [-len(shape), 1]) for axis in range(len(paired))])
    if rng.random() < 0.3:
        return gl.inner, operands, (-1, -1) if operands[0].ndim and operands[1].ndim else 0
    axes = axes if rng.random() < 0.8 else int(rng.integers(-1, 3))
    return gl.tensordot, [*operands, axes], axes


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except ValueError as error:
        return error


@pytest.mark.parametrize("seed", range(3))
def test_results_and_refusals_do_not_depend_on_the_calls_before(seed):
    rng, served = np.random.default_rng(seed), []
    for _ in range(500):
        function, arguments, axes = random_call(rng)
        spec, out = outcome(getattr(gl.meta, function.__name__), *arguments), None
        if isinstance(spec, Spec) and rng.random() < 0.5:
            shape = spec.shape if rng.random() < 0.9 else rng.choice([1, 3], spec.ndim + rng.integers(2))
            out = rng.choice([*layouts.STRIDED, *layouts.MISALIGNED])(blank(tuple(shape), spec.dtype))
            spec = outcome(getattr(gl.meta, function.__name__), *arguments, out=out)
        result = outcome(function, *arguments, out=out)
        if isinstance(spec, Spec):
            assert (result.shape, result.strides) == (spec.shape, spec.strides)
            assert_contraction(result, *arguments[:2], axes)
            served.append((function, arguments, out, result.copy()))
        else:
            assert repr(result) == repr(spec)
    assert 200 < len(served) < 450
    for function, arguments, out, result in served:
        forget_plans()
        assert same_bits(function(*arguments, out=out), result)


def test_new_shapes_and_axes_share_one_plan(monkeypatch):
    state, gate = values((2,) * 6, "c16", 0), values((2,) * 4, "c16", 1)
    gl.tensordot(gate, gate)
    monkeypatch.setattr(Operation, "check", None)
    for pair in itertools.permutations(range(6), 2):
        assert_contraction(gl.tensordot(gate, state, ((2, 3), pair)), gate, state, ((2, 3), pair))


def test_a_planned_dtype_still_refuses_what_no_array_can_hold():
    tall, deep = np.broadcast_to(1.0, 2**40), np.ones((1,) * 33)
    gl.tensordot(deep, deep, 33)
    with pytest.raises(MemoryError):
        gl.tensordot(tall, tall, 0)
    for other in deep, deep[:0]:
        with pytest.raises(gl.ShapeError, match=r"tensordot: .*66 axes"):
            gl.tensordot(deep, other, 0)
    for axes in 2**70, (2**70, 0), (0, -(2**70)):
        with pytest.raises(gl.ShapeError):
            gl.tensordot(deep, deep, axes)


@pytest.mark.filterwarnings("error")
def test_a_float16_result_overflows_silently_and_leaves_numpys_settings():
    with np.errstate(all="raise"):
        assert gl.inner(np.float16([300, 300]), np.float16([300, 300])) == math.inf
        assert np.geterr()["over"] == "raise"


def products_on_a_small_stack():
    threading.stack_size(128 * 1024)
    a, before = np.ones((700, 700)), threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(1) as pool:
        for other in a, a.copy(), a[0], a + 0j:
            assert (pool.submit(gl.inner, a, other).result() == 700).all()
    assert all(library in threadpoolctl.threadpool_info() for library in before)


def test_threaded_blas_is_safe_on_a_small_stack_and_keeps_its_settings():
    run_alone(products_on_a_small_stack, OMP_NUM_THREADS="3", OPENBLAS_NUM_THREADS="4")

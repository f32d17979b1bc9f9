"""What `linspace` and `logspace` promise beyond their rows in the operation table."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gpulinalg as gl
from gpulinalg._core.operation import Operation
from gpulinalg._core.route import forget_plans
from gpulinalg._gpu.probe import gpu_count
from gpulinalg.meta import Spec
from tests.support.backends import WITHOUT_STRATEGY, on
from tests.support.layouts import same_bits
from tests.support.processes import python
from tests.table.ranges import INTEGERS, assert_linspace, assert_logspace, exact_line, fits

everywhere = on(among=WITHOUT_STRATEGY)
each_function = pytest.mark.parametrize("function", [gl.linspace, gl.logspace])
seeded = settings(
    max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

inf, nan = math.inf, math.nan
finite = st.floats(allow_nan=False, allow_infinity=False)
counts = st.integers(0, 40) | st.sampled_from([255, 257, 600])


def line(backend, *args, **options):
    return backend.run(gl.linspace, *args, device=backend.device, **options)


def powers(backend, *args, **options):
    return backend.run(gl.logspace, *args, device=backend.device, **options)


def is_monotonic(points):
    return (points[:-1] <= points[1:]).all() or (points[:-1] >= points[1:]).all()


@everywhere
def test_integers_are_exact_where_doubles_are_not(backend):
    assert line(backend, 0, 30, 23, dtype="i8")[11] == 15
    assert line(backend, 0, 7, 50, dtype="i8")[-1] == 7
    assert line(backend, 0, 2**63 - 1, 3, dtype="i8").tolist() == [0, 2**62 - 1, 2**63 - 1]
    assert line(backend, 0.5, 2**63 - 1, 3, dtype="i8").tolist() == [0, 2**62, 2**63 - 1]
    assert line(backend, -1, -2, 3, dtype="i8").tolist() == [-1, -2, -2]


@everywhere
def test_only_the_points_must_fit(backend):
    assert line(backend, 0, 256, 256, endpoint=False, dtype="u1").tolist() == list(range(256))
    assert line(backend, 1, 2**65 - 2, 2, endpoint=False, dtype="u8").tolist() == [1, 2**64 - 1]
    assert line(backend, 0, 2.0**64, 4, endpoint=False, dtype="u8").tolist() == [n * 2**62 for n in range(4)]
    assert line(backend, 3, nan, 1, dtype="i8").tolist() == [3]
    assert line(backend, np.array(nan), inf, 0, dtype="i8").tolist() == []
    assert line(backend, 0, 255.5, 2, dtype="u1").tolist() == [0, 255]


@everywhere
def test_endpoints_keep_the_sign_of_zero_and_an_infinite_imaginary_part(backend):
    for ends in (-0.0, 1.0), (1.0, -0.0), (complex(2, -inf), complex(1, inf)):
        assert same_bits(line(backend, *ends, 3)[::2], np.array(ends))


@everywhere
def test_an_overflow_between_numbers_leaves_out_untouched(backend):
    out = backend.put(np.full(4, 9, "u1"))
    with pytest.raises(OverflowError):
        gl.linspace(0, 300, 4, dtype="u1", device=backend.device, out=out)
    assert (backend.get(out) == 9).all()


@everywhere
@seeded
@given(data=st.data(), dtype=st.sampled_from(INTEGERS), num=counts, endpoint=st.booleans())
def test_whole_endpoints_give_the_exact_floor_or_overflow(backend, data, dtype, num, endpoint):
    limits = np.iinfo(dtype)
    near = st.sampled_from([limits.min, limits.max]).flatmap(lambda end: st.integers(end - 2, end + 2))
    start, stop = (data.draw(st.integers(limits.min, limits.max) | near) for _ in range(2))
    exact = exact_line(start, stop, num, endpoint)
    if fits(exact, dtype):
        assert line(backend, start, stop, num, endpoint=endpoint, dtype=dtype).tolist() == list(map(math.floor, exact))
    else:
        with pytest.raises(OverflowError):
            line(backend, start, stop, num, endpoint=endpoint, dtype=dtype)


@everywhere
@seeded
@given(start=finite, stop=finite, num=counts, endpoint=st.booleans())
def test_any_finite_endpoints_give_an_accurate_monotonic_range(backend, start, stop, num, endpoint):
    assert_linspace(line(backend, start, stop, num, endpoint=endpoint), start, stop, num, endpoint)


@everywhere
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_ordinary_floats_have_the_bits_of_numpys(backend, dtype):
    # Besides, the second and third meet every tie and subnormal of float16, and the fourth those of float32.
    for call in (-7.3, 0.9, 1000), (-(2.0**-13), 2.0**-13, 2**13 + 1), (65000, 66000, 1001), (0, 2.0**-140, 1025):
        with np.errstate(over="ignore"):
            assert same_bits(line(backend, *call, dtype=dtype), np.linspace(*call, dtype=dtype))


@everywhere
@pytest.mark.parametrize("dtype", ["f2", "f8", "c8"])
def test_infinite_endpoints_give_the_limit_and_nan_spares_the_other_end(backend, dtype):
    for expected in (
        [inf, inf, inf],
        [1, inf, inf],
        [-inf, -inf, 2],
        [-inf, -inf, 0, inf, inf],
        [inf, inf, -inf, -inf],
        [1, nan, nan],
        [nan, nan, 1],
    ):
        points = line(backend, expected[0], expected[-1], len(expected), dtype=dtype)
        np.testing.assert_array_equal(points, np.array(expected, dtype), strict=True)
    for ends, expected in [((-inf, 0), [0, 0, 1]), ((0, inf), [1, inf, inf]), ((0, nan), [1, nan, nan])]:
        np.testing.assert_array_equal(powers(backend, *ends, 3, dtype=dtype), np.array(expected, dtype))


@everywhere
def test_the_widest_span_does_not_overflow(backend):
    assert line(backend, -1.7e308, 1.7e308, 3).tolist() == [-1.7e308, 0, 1.7e308]


@everywhere
def test_whole_powers_are_exact(backend):
    for base, last, dtype in (10, 18, "i8"), (10.0, 19, "u8"), (3, 40, "u8"), (-2, 63, "i8"), (2**63 - 1, 1, "i8"):
        assert powers(backend, 0, last, last + 1, base=base, dtype=dtype).tolist() == [
            int(base) ** n for n in range(last + 1)
        ]
    assert powers(backend, 0, 30, 23, base=2, dtype="i8")[11] == 2**15
    assert powers(backend, 0, 39, 39 * 49 + 1, base=3, dtype="i8")[::49].tolist() == [3**n for n in range(40)]
    assert powers(backend, -2001, -2000, 2, base=-2, dtype="i8").tolist() == [-1, 0]
    assert powers(backend, -8, 8, 16 * 1024 + 1)[::1024].tolist() == [float(f"1e{n}") for n in range(-8, 9)]
    assert powers(backend, -1, 1, 3, base=0).tolist() == [inf, 1, 0]


@everywhere
@pytest.mark.parametrize("dtype", ["f8", "i8"])
@pytest.mark.parametrize(("start", "stop", "base"), [(17.9, 18.1, 10), (-61.7, -62.2, 0.5), (4100, 4103.3, 1.01)])
def test_closely_spaced_powers_are_accurate(backend, start, stop, base, dtype):
    assert_logspace(powers(backend, start, stop, 600, base=base, dtype=dtype), start, stop, 600, True, base)


@everywhere
@seeded
@given(
    middle=st.integers(-40, 40).map(lambda n: n / 512) | st.floats(-1100, 1100) | st.sampled_from([-1074, -1060, 1024]),
    reach=st.integers(-60, 2).map(lambda n: 2.0**n),
    base=st.sampled_from([2, 10, 0.3, 1 + 2**-52, 1e300]) | st.floats(0.01, 100),
)
def test_powers_never_step_backwards(backend, middle, reach, base):
    ends = middle - reach, middle + reach
    points = powers(backend, *ends, 1500, base=base)
    assert is_monotonic(points)
    assert points[[0, -1]].tolist() == powers(backend, *ends, 2, base=base).tolist()
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(points, np.logspace(*ends, 1500, base=base), rtol=2**-50, atol=2**-1073)


@each_function
@pytest.mark.parametrize("dtype", ["i8", "f8", "c8"])
def test_bits_do_not_depend_on_the_threads(function, dtype, use_threads):
    use_threads(1)
    alone = function(0, 18, 300_001, dtype=dtype)
    use_threads(3)
    assert same_bits(function(0, 18, 300_001, dtype=dtype), alone)


@everywhere
def test_a_range_longer_than_a_grid_or_a_threads_share(backend):
    num = 600_011
    expected = [index * (2**64 - 1) // (num - 1) for index in range(0, num, 997)]
    assert line(backend, 0, 2**64 - 1, num, dtype="u8")[::997].tolist() == expected


@pytest.mark.slow
@everywhere
def test_more_points_than_32_bits_count(backend):
    num = 2**32 + 3
    points = gl.linspace(0, 255, num, dtype="u1", device=backend.device)
    for index in 2**31 + 1, num - 2, num - 1:
        assert int(points[index]) == math.floor(Fraction(255 * index, num - 1))


def test_default_dtype_is_numpys():
    ends = [
        True,
        1,
        1.0,
        1j,
        np.int8(1),
        np.uint64(1),
        np.float16(1),
        np.array(1, "f4"),
        np.float64(1),
        np.complex64(1),
    ]
    for start, stop in itertools.product(ends, repeat=2):
        expected = np.linspace(start, stop).dtype
        assert gl.linspace(start, stop).dtype == gl.logspace(start, stop).dtype == expected
    assert gl.logspace(np.float32(0), 1, base=np.float64(2)).dtype == np.float64


@everywhere
def test_an_endpoint_or_base_of_any_dtype_is_read(backend):
    for code in "?bBhHiIlLqQefdFD":
        if np.dtype(code).kind in "iu":
            value = np.array(np.iinfo(code).min or np.iinfo(code).max, code)
        else:
            value = np.array(1.5 - 2j if code in "FD" else 1.5, code)
        assert line(backend, value, value, 2, dtype="c16").tolist() == [complex(value)] * 2
    subnormal = np.array(1e-44, "f4")
    assert line(backend, 0, subnormal, 2).tolist() == [0, subnormal]
    assert backend.get(gl.logspace(0, 2, 3, base=backend.put(np.array(3)), dtype=int)).tolist() == [1, 3, 9]


@each_function
def test_an_equal_num_of_another_type_does_not_find_a_plan(function):
    assert function(0, 1, 3).shape == function(0, 1, np.uint8(3)).shape == (3,)
    with pytest.raises(TypeError, match="num must be an integer"):
        function(0, 1, 3.0)


@each_function
def test_num_may_be_symbolic_and_meta_needs_no_gpu(function):
    rule, n = getattr(gl.meta, function.__name__), sympy.Symbol("n")
    assert rule(0, 1, 2 * n, dtype="f4", device="cuda:3") == Spec((2 * n,), "f4", "cuda:3")
    assert rule(0, Spec((), "c8", "cuda:1"), n, device="cuda") == Spec((n,), "c8", "cuda:1")
    with pytest.raises(gl.DeviceError, match="start is on cuda:0 but stop is on cuda:1"):
        rule(Spec((), "f4", "cuda:0"), Spec((), "f4", "cuda:1"))
    with pytest.raises(TypeError, match="num must be an integer"):
        function(0, 1, n)


@each_function
def test_a_missing_gpu_is_a_device_error(function):
    count = gpu_count()
    with pytest.raises(gl.DeviceError, match=f"^{function.__name__}: device .*{'last GPU' if count else 'install'}"):
        function(0, 1, device=f"cuda:{count}")


@everywhere
@each_function
def test_explain_names_the_device(backend, function):
    explanation = gl.explain(function, 0, 1, device=backend.device)
    assert (explanation.device, explanation.strategy) == (Spec((), float, backend.device).device, "fused")


@pytest.mark.gpu
@each_function
def test_one_launch_that_waits_only_for_integers_from_a_gpu_endpoint(function):
    cudasim, cupy = pytest.importorskip("cudasim"), pytest.importorskip("cupy")
    stream = cupy.cuda.Stream(non_blocking=True)
    for stop, dtype, waits in [(2, "f8", 0), (2, "i8", 0), (cupy.array(2), "f8", 0), (cupy.array(2), "i8", 1)]:
        with stream, cudasim.trace() as trace:
            function(np.array(0), stop, dtype=dtype, device="cuda")
        assert [launch.stream for launch in trace.launches] == [stream.ptr]
        assert len(trace.waits) == len(trace.copies) == waits


@pytest.mark.gpu
def test_a_graph_reads_its_endpoint_anew_and_refuses_to_wait():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stop, out, integers = cupy.array(2.0), cupy.empty(3), cupy.empty(3, int)
        gl.linspace(0, stop, 3, out=out)
        gl.linspace(0, stop, 3, dtype=int, out=integers)
        stream.begin_capture()
        gl.linspace(0, stop, 3, out=out)
        with pytest.raises(gl.StrategyError, match="wait"):
            gl.linspace(0, stop, 3, dtype=int, out=integers)
        graph = stream.end_capture()
        stop.set(np.array(8.0))
        graph.launch()
        assert out.get().tolist() == [0, 4, 8]


@pytest.mark.gpu
def test_cuda_means_the_endpoints_gpu_or_else_the_current_one():
    code = """if True:
        import cupy, gpulinalg as gl
        if cupy.cuda.runtime.getDeviceCount() < 2:
            raise SystemExit(2)
        first = gl.linspace(0, 1, device="cuda")
        with cupy.cuda.Device(1):
            second = gl.linspace(0, 1, device="cuda")
        results = first, second, gl.linspace(0, second[-1], device="cuda"), gl.linspace(0, 1, device="cuda:1")
        print([(result.device.id, result.get()[-1].item()) for result in results])
    """
    finished = python(code, CUDASIM_DEVICES="2")
    if finished.returncode == 2:
        pytest.skip("needs two GPUs")
    assert finished.stdout == "[(0, 1.0), (1, 1.0), (1, 1.0), (1, 1.0)]\n", finished.stderr


@on(strategy="auto")
@each_function
def test_an_arrays_own_device_may_be_passed(backend, function):
    array = backend.put(np.ones(2))
    assert function(0, 1, device=array.device).device == array.device
    name = "cuda:0" if backend.on_gpu else "cpu"
    assert getattr(gl.meta, function.__name__)(0, 1, device=array.device).device == name
    assert gl.explain(function, 0, 1, device=array.device).device == Spec((), float, array.device).device == name


@each_function
@pytest.mark.parametrize("dtype", [None, "f4", "i8"])
def test_every_length_shares_one_plan_and_gives_what_a_plan_of_its_own_would(function, dtype, monkeypatch, use_threads):
    use_threads(3)
    lengths, expected = np.random.default_rng(0).permutation([*range(20), 255, 257, 200_000]).tolist(), []
    for num in lengths:
        forget_plans()
        expected.append(function(1, 7.5, num, dtype=dtype))
    function(1, 7.5, 3, dtype=dtype, out=np.empty(3, dtype))
    monkeypatch.setattr(Operation, "check", None)
    for num, points in zip(lengths, expected, strict=True):
        assert same_bits(function(1, 7.5, num, dtype=dtype), points)
        assert same_bits(function(1, 7.5, num, dtype=dtype, out=np.empty(2 * num, dtype)[::-2]), points)


@each_function
def test_a_planned_range_still_refuses_lengths_that_do_not_fit(function):
    out = np.zeros(4)
    function(0, 1, 4)
    function(0, 1, 4, out=out.copy())
    with pytest.raises(ValueError, match="cannot be negative"):
        function(0, 1, -1)
    with pytest.raises(MemoryError):
        function(0, 1, 2**70)
    for num, target in (3, out), (5, out), (2, out.reshape(2, 2)):
        with pytest.raises(gl.ShapeError, match="out must have shape"):
            function(0, 1, num, out=target)
    assert not out.any()

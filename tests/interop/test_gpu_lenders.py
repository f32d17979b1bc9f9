"""Other libraries' GPU arrays. Stand-ins on CuPy play those libraries, so that no CUDA build of them is needed."""

import contextlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpulinalg as gl
from tests.interop.systems import assert_same, call, matrices, parts

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


class Lent:
    """What the stand-ins share. It is `owned` if its own library allocated it."""

    def __init__(self, array, owned=True):
        self.array, self.owned, self.shape, self.dtype = array, owned, array.shape, array.dtype

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Tensor(Lent):
    layout, is_cuda, device = "strided", True, SimpleNamespace(index=0, type="cuda")
    is_cpu = is_nested = requires_grad = False

    def is_conj(self):
        return False

    is_neg = is_conj

    def numel(self):
        return self.array.size

    def data_ptr(self):
        return self.array.data.ptr

    def stride(self):
        return [stride // self.array.itemsize for stride in self.array.strides]

    def storage_offset(self):
        return (self.data_ptr() - self.array.data.mem.ptr) // self.array.itemsize

    def untyped_storage(self):
        memory = self.array.data.mem
        return SimpleNamespace(data_ptr=lambda: memory.ptr, nbytes=lambda: memory.size, device=self.device)


class JaxArray(Lent):
    def devices(self):
        return [SimpleNamespace(platform="gpu", local_hardware_id=0)]

    def block_until_ready(self):
        cupy.cuda.get_current_stream().synchronize()
        return self


class StandardArray(Lent):
    def __array_namespace__(self):
        return _namespace(StandardArray)


def _namespace(kind):
    def array(value, copy=None):
        return kind(value.array.copy()) if copy else value

    return SimpleNamespace(from_dlpack=lambda x: kind(cupy.from_dlpack(x), owned=False), array=array, asarray=array)


@pytest.fixture
def torch_stream(monkeypatch):
    """Installs a PyTorch whose streams have only their address, as before 2.10, and gives its current one."""
    stream, pool = cupy.cuda.Stream(non_blocking=True), cupy.cuda.MemoryPool()

    def empty_strided(size, stride, dtype, device):
        memory = pool.malloc(int(np.prod(size)) * dtype.itemsize)
        return Tensor(cupy.ndarray(size, dtype, memory, [step * dtype.itemsize for step in stride]))

    torch = SimpleNamespace(
        __version__="2.6.0",
        Tensor=Tensor,
        strided="strided",
        empty_strided=empty_strided,
        cuda=SimpleNamespace(current_stream=lambda device: SimpleNamespace(cuda_stream=stream.ptr)),
        jit=SimpleNamespace(is_tracing=bool),
        autograd=SimpleNamespace(graph=SimpleNamespace(increment_version=id)),
        _C=SimpleNamespace(
            _is_fwd_grad_enabled=bool, _functorch=SimpleNamespace(is_functorch_wrapped_tensor=lambda _: False)
        ),
        **{name: np.dtype(name) for name in ("float64", "int32")},
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.delitem(sys.modules, "torch.fx.experimental.proxy_tensor", raising=False)
    return stream


@pytest.fixture
def _jax(monkeypatch):
    jax = SimpleNamespace(
        __version__="0.4.30",
        Array=JaxArray,
        numpy=_namespace(JaxArray),
        core=SimpleNamespace(Tracer=()),
        dtypes=SimpleNamespace(canonicalize_dtype=np.dtype),
        ensure_compile_time_eval=contextlib.nullcontext,
    )
    monkeypatch.setitem(sys.modules, "jax", jax)


def lend(kind, values):
    array = cupy.asarray(values)
    array.device.synchronize()
    return kind(array)


def on_host(results):
    cupy.cuda.Device().synchronize()
    return tuple(result.array.get() for result in parts(results))


@pytest.mark.usefixtures("torch_stream", "_jax")
@pytest.mark.parametrize("kind", [Tensor, JaxArray, StandardArray])
@pytest.mark.parametrize("batch", [(0,), (5,)])
@pytest.mark.parametrize("name", ["lu_factor", "solve_ex", "det"])
def test_the_callers_library_owns_the_results(name, batch, kind):
    operands, options = call(name, batch)
    results = getattr(gl, name)(*(lend(kind, x) for x in operands), **options)
    assert [(type(result), result.owned) for result in parts(results)] == [(kind, True)] * len(parts(results))
    assert_same(on_host(results), parts(getattr(gl, name)(*operands, **options)))


def test_tensors_are_served_on_pytorchs_stream_without_a_wait(torch_stream):
    cudasim, A = pytest.importorskip("cudasim"), matrices((6,), 3)
    view = Tensor(lend(Tensor, A).array[1::2].transpose(0, 2, 1))
    with cudasim.trace() as trace:
        results = gl.inv_ex(view)
    assert ([launch.stream for launch in trace.launches], trace.waits) == ([torch_stream.ptr], [])
    assert cupy.cuda.get_current_stream().ptr == 0
    assert_same(on_host(results), gl.inv_ex(A[1::2].mT))


def test_a_tensor_goes_with_a_cupy_array(torch_stream):
    A, out = matrices((5,), 3), cupy.empty((5, 3))
    assert gl.solve(lend(Tensor, A), cupy.asarray(np.ones(3)), out=out) is out
    assert_same(out.get(), gl.solve(A, np.ones(3)))


def test_pytorch_can_capture_a_call_whose_results_it_allocates(torch_stream):
    A = lend(Tensor, 2 * np.eye(3))
    gl.inv_ex(A)
    torch_stream.begin_capture()
    results = gl.inv_ex(A)
    for options, reason in [({"check_errors": True}, "wait"), ({"strategy": "batched"}, "cuBLAS")]:
        with pytest.raises(gl.StrategyError, match=f"^inv_ex: this call would .*{reason}"):
            gl.inv_ex(A, **options)
    graph = torch_stream.end_capture()
    A.array.set(4 * np.eye(3))
    graph.launch(torch_stream)
    assert_same(on_host(results), (np.eye(3) / 4, np.zeros((), np.int32)))


@pytest.mark.usefixtures("torch_stream", "_jax")
@pytest.mark.parametrize("kind", [Tensor, JaxArray, StandardArray])
def test_cupy_cannot_capture_a_call_on_another_librarys_arrays(kind):
    A = lend(kind, np.eye(3))
    gl.det(A)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(gl.StrategyError, match=r"^det: this call would"):
            gl.det(A)
        stream.end_capture()

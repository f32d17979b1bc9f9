"""PyTorch tensors in the plain functions."""

import functools

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg._core.foreign import library_of
from tests.interop.systems import LINALG, assert_same, call, matrices, normal, parts

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("batch", [(), (0,), (5,)])
@pytest.mark.parametrize("name", LINALG)
def test_tensors_in_tensors_out(name, batch):
    operands, options = call(name, batch)
    tensors = [torch.from_numpy(operand) for operand in operands]
    results, expected = getattr(gl, name)(*tensors, **options), getattr(gl, name)(*operands, **options)
    assert all(type(result) is torch.Tensor for result in parts(results))
    assert_same(results, expected)
    specs = getattr(gl.meta, name)(*operands, **options)
    assert getattr(gl.meta, name)(*(tensor.to("meta") for tensor in tensors), **options) == specs
    assert gl.explain(getattr(gl, name), *tensors, **options) == gl.explain(getattr(gl, name), *operands, **options)


def test_contractions_and_ranges():
    a = torch.arange(6).reshape(2, 3)
    torch.testing.assert_close(gl.tensordot(a, a.T, 1), a @ a.T)
    torch.testing.assert_close(gl.inner(a, [1, 1, 1]), a.sum(1))
    torch.testing.assert_close(gl.linspace(torch.tensor(0.0), 1, 5), torch.linspace(0, 1, 5))
    torch.testing.assert_close(gl.logspace(0, torch.tensor(2.0), 3), torch.logspace(0, 2, 3))


def test_a_strided_tensor_is_read_in_place():
    tensor = torch.ones(6, 4, 4)[1::2].mT
    borrowed = library_of(tensor).borrow("A", tensor)
    assert (borrowed.ctypes.data, borrowed.strides) == (tensor.data_ptr(), (128, 4, 16))


def test_lazy_conjugates_and_negations():
    A = matrices((), 3, np.complex128)
    conjugated = torch.from_numpy(A).expand(4, 3, 3).conj()
    assert conjugated.is_conj()
    assert conjugated.imag.is_neg()
    assert_same(gl.det(conjugated), np.full(4, np.linalg.det(A.conj())))
    assert_same(gl.det(conjugated.imag), np.full(4, np.linalg.det(-A.imag)))
    assert library_of(conjugated).borrow("A", conjugated).strides[0] == 0
    with pytest.raises(ValueError, match="inv: out is a lazily conjugated"):
        gl.inv(A, out=torch.from_numpy(A.copy()).conj())


def test_out_is_returned_and_autograd_notices_the_write():
    A, out = matrices((), 3), torch.ones(3, 3, dtype=torch.float64)
    product = (torch.ones(3, 3, requires_grad=True) * out).sum()
    assert gl.inv(A, out=out) is out
    assert_same(out, np.linalg.inv(A))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_no_gradient_is_dropped():
    A = torch.eye(2, requires_grad=True)
    attempts = [
        lambda: gl.det(A),
        lambda: gl.det([A, A]),
        lambda: gl.inv(A.detach(), out=A),
        lambda: torch.func.jvp(gl.det, (A.detach(),), (A.detach(),)),
        lambda: torch.vmap(gl.det)(A.detach()[None]),
        lambda: gl.det(torch.eye(2, device="meta")),
    ]
    for attempt in attempts:
        with pytest.raises(TypeError, match=r"Use gpulinalg\.torch"):
            attempt()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(TypeError, match="requires gradients"):
        gl.det(torch.autograd.forward_ad.make_dual(torch.eye(2), torch.eye(2)))


@pytest.mark.parametrize("function", [gl.det, gl.meta.det])
def test_dtypes_and_layouts(function):
    assert str(function(torch.eye(2, dtype=torch.float16)).dtype).endswith("float32")
    with pytest.raises(gl.DTypeError, match=r"det: A has dtype torch\.bfloat16"):
        function(torch.eye(2, dtype=torch.bfloat16))
    with pytest.raises(gl.DTypeError, match="det: A is a sparse"):
        function(torch.eye(2).to_sparse())


@pytest.mark.filterwarnings("ignore:Dynamo")
def test_a_compiled_program_runs_the_call_between_its_graphs():
    def program(A, out):
        return gl.inv(2 * A, out=out) + gl.det(A)[:, None, None]

    A = torch.from_numpy(matrices((5,), 3))
    result = torch.compile(program, backend="eager")(A, torch.empty_like(A))
    torch.testing.assert_close(result, program(A, torch.empty_like(A)))


def test_factors_pass_to_and_from_torch():
    A, B = torch.from_numpy(matrices((5,), 4)), torch.from_numpy(normal((5, 4, 2)))
    torch.testing.assert_close(A @ torch.linalg.lu_solve(*gl.lu_factor(A), B), B)
    torch.testing.assert_close(A @ gl.lu_solve(*torch.linalg.lu_factor(A), B), B)


def test_a_masked_tensor_is_refused():
    values = torch.tensor([[2.0, 1], [7, 5]])
    with pytest.warns(UserWarning, match="prototype"):
        masked = torch.masked.masked_tensor(values, values > 1)
    with pytest.raises(TypeError, match=r"det: A is masked \(MaskedTensor\)"):
        gl.det(masked)


def test_a_tensor_that_only_wraps_others_is_refused():
    from torch.testing._internal.two_tensor import TwoTensor

    with pytest.raises(TypeError, match="det: A is a TwoTensor, which has no memory"):
        gl.det(TwoTensor(torch.eye(2), torch.eye(2)))


def _exported(function, A):
    class Module(torch.nn.Module):
        def forward(self, A):
            return function(A)

    return torch.export.export(Module(), (A,), strict=False).module()


def _made_fx(function, A, **options):
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(function, **options)(A)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.parametrize(
    "trace",
    [_made_fx, functools.partial(_made_fx, pre_dispatch=True), torch.jit.trace, _exported],
    ids=["make_fx", "pre_dispatch", "jit", "export"],
)
def test_a_trace_never_keeps_a_result_as_a_constant(trace):
    import gpulinalg.torch as glt

    for plain in (lambda A: gl.inv(A), lambda A: gl.inv([A]), lambda A: gl.inv(np.eye(2, dtype="f4"), out=A)):
        with pytest.raises(TypeError, match=r"inv: (A|out) is being traced.*Use gpulinalg\.torch"):
            trace(plain, torch.eye(2))
    traced = trace(lambda A: glt.inv(A), torch.eye(2))
    torch.testing.assert_close(traced(4 * torch.eye(2)), torch.eye(2) / 4)


def test_a_torch_device_names_where_a_range_lies():
    for device in (torch.device("cpu"), torch.device("cpu", 0)):
        assert gl.linspace(0, 1, 3, device=device).tolist() == [0, 0.5, 1]
    assert gl.meta.logspace(0, 1, device=torch.device("cuda", 2)).device == "cuda:2"
    assert gl.meta.Spec((), float, torch.device("cuda")).device == "cuda:0"
    with pytest.raises(gl.DeviceError, match=r"linspace: device must be .*meta"):
        gl.linspace(0, 1, device=torch.device("meta"))

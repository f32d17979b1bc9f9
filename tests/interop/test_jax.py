"""JAX arrays in the plain functions."""

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg._core.foreign import library_of
from tests.interop.systems import LINALG, assert_same, call, matrices, parts

jax = pytest.importorskip("jax")
jnp = jax.numpy
enable_x64 = (jax if hasattr(jax, "enable_x64") else pytest.importorskip("jax.experimental")).enable_x64


@pytest.fixture(autouse=True)
def on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.mark.parametrize("batch", [(), (0,), (5,)])
@pytest.mark.parametrize("name", LINALG)
def test_jax_arrays_in_jax_arrays_out(name, batch):
    operands, options = call(name, batch, dtype=np.float32)
    arrays = [jnp.asarray(operand) for operand in operands]
    results = getattr(gl, name)(*arrays, **options)
    assert all(isinstance(result, jax.Array) for result in parts(results))
    assert_same(results, getattr(gl, name)(*operands, **options))
    assert getattr(gl.meta, name)(*arrays, **options) == getattr(gl.meta, name)(*operands, **options)
    assert gl.explain(getattr(gl, name), *arrays, **options).device == "cpu"


def test_an_operand_is_read_in_place():
    array = jnp.ones((4, 4)).block_until_ready()
    assert library_of(array).borrow("A", array).ctypes.data == array.unsafe_buffer_pointer()


@pytest.mark.parametrize("offset", [0, 16])
def test_a_column_major_result_works_in_jax(offset):
    """JAX shares memory that is aligned to 64 bytes, layout and all, and copies the rest."""
    memory = np.arange(64, dtype=np.float32)
    result = memory[(offset - memory.ctypes.data) % 64 // 4 :][:18].reshape(2, 3, 3).mT
    wrapped = library_of(jnp.ones(1)).wrap(result)
    assert_same(jax.jit(lambda x: x @ x)(wrapped), result @ result)
    assert_same(wrapped[:, 0] + 1, result[:, 0] + 1)
    assert_same(gl.inner(wrapped, wrapped), np.inner(result, result))


@pytest.mark.parametrize("wide", [False, True])
def test_jax_decides_the_width(wide):
    with enable_x64(wide):
        A = jnp.array([[2, 0], [0, 4]])
        for result in (gl.inv(A), gl.solve(A, [1.0, 2.0]), gl.linspace(A[0, 0], 3, 2)):
            assert result.dtype == (np.float64 if wide else np.float32)
        assert gl.tensordot(A, A).dtype == A.dtype
        assert gl.det(A) == 8


def test_refusals():
    A = jnp.eye(2)
    with pytest.raises(TypeError, match="inv: out is a JAX array"):
        gl.inv(A, out=A)
    for transform in (jax.jit, jax.grad, jax.vmap):
        with pytest.raises(TypeError, match=r"det: A is a JAX tracer.*pure_callback"):
            transform(gl.det)(A)
    with pytest.raises(gl.DTypeError, match="det: A has dtype bfloat16"):
        gl.det(A.astype(jnp.bfloat16))


def test_pure_callback_serves_jit():
    @jax.jit
    def inverse(A):
        spec = gl.meta.inv(A)
        return jax.pure_callback(lambda A: gl.inv(np.asarray(A)), jax.ShapeDtypeStruct(spec.shape, spec.dtype), A)

    A = matrices((5,), 3, np.float32)
    assert_same(inverse(A), gl.inv(A))


def test_two_libraries_are_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="solve: A is a PyTorch tensor but B is a JAX array"):
        gl.solve(torch.eye(2), jnp.ones(2))


def test_an_integer_that_jax_would_narrow_is_refused():
    with enable_x64(False):
        assert gl.linspace(jnp.array(0), 8, 3, dtype="i8").tolist() == [0, 4, 8]
        with pytest.raises(OverflowError, match="jax_enable_x64"):
            gl.linspace(jnp.array(0), 2**40, 3, dtype="i8")

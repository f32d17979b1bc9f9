"""gpulinalg.torch under PyTorch's transforms and tools. test_derivatives has the finite differences."""

import functools
import io
import itertools
import os
import warnings

import numpy as np
import pytest

import gpulinalg as gl
from tests.interop.systems import LINALG, assert_same, call, matrices, normal, parts
from tests.support.hermitian import only_what_is_read, positive_definite
from tests.support.processes import linux_only, run_alone

torch = pytest.importorskip("torch")

import gpulinalg.torch as glt  # noqa: E402
from gpulinalg._ops.solve import derivatives  # noqa: E402

both_kinds = pytest.mark.parametrize("dtype", [np.float64, np.complex128])
gradcheck = functools.partial(torch.autograd.gradcheck, fast_mode=True, check_forward_ad=True)
gradgradcheck = functools.partial(torch.autograd.gradgradcheck, fast_mode=True)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["small", "large"])
def either_route(request, monkeypatch):
    """The backward pass of a large `solve` differs, and is tried on small ones."""
    if request.param == "large":
        monkeypatch.setattr(derivatives, "MAX_REFACTORED", 0)


def kept_hermitian(function):
    """A gradient by a Hermitian matrix holds for the changes that keep it so."""
    return lambda A, *others: function((A + A.mH) / 2, *others)


def tensors(arrays, grad=False):
    return tuple(torch.from_numpy(array).requires_grad_(grad) for array in arrays)


@pytest.mark.parametrize("name", LINALG)
def test_values_and_the_meta_device(name):
    operands, options = call(name)
    results, expected = getattr(glt, name)(*tensors(operands), **options), getattr(gl, name)(*operands, **options)
    assert_same(results, expected)
    assert getattr(results, "_fields", None) == getattr(expected, "_fields", None)
    blanks = getattr(glt, name)(*(tensor.to("meta") for tensor in tensors(operands)), **options)
    for blank, result in zip(parts(blanks), parts(results), strict=True):
        assert blank.is_meta
        assert (blank.shape, blank.dtype, blank.stride()) == (result.shape, result.dtype, result.stride())


@pytest.mark.usefixtures("either_route")
def test_one_compilation_serves_every_batch():
    def program(A, B):
        LU, pivots = glt.lu_factor(A)
        X = glt.lu_solve(LU, pivots, B) + glt.lu_unpack(LU, pivots).U.sum() + glt.rcond(A).sum()
        X = X + glt.solve(A, B) + glt.solve_triangular(A, B=B, upper=True) + glt.inv_ex(A).inverse @ B
        X = X + glt.qr(A).Q @ glt.lstsq(A, B).solution + glt.svdvals(A).sum() + glt.eigh(A).eigenvectors.abs() @ B
        X = glt.matmul(A, X) + glt.matmul(A[0], X, adjoint_a=True)
        return X.sum() + glt.det(A).sum() + glt.slogdet(A).logabsdet.sum()

    torch.compiler.reset()
    compiled = torch.compile(program, fullgraph=True, dynamic=True, backend="aot_eager")
    for stance, batch in [("default", 5), ("fail_on_recompile", 7), ("fail_on_recompile", 40)]:
        operands = tensors(call("solve", (batch,))[0], grad=True)
        with torch.compiler.set_stance(stance):
            result, expected = compiled(*operands), program(*operands)
        torch.testing.assert_close(result, expected)
        torch.testing.assert_close(torch.autograd.grad(result, operands), torch.autograd.grad(expected, operands))


@pytest.mark.slow
def test_inductor_accepts_the_layouts():
    def program(A, B):
        return 2 * glt.solve(A, B) + glt.lu_solve(*glt.lu_factor(A), B)

    compiled = torch.compile(program, fullgraph=True, dynamic=True)
    operands = tensors(call("solve")[0], grad=True)
    results, expected = (torch.autograd.grad(f(*operands).square().sum(), operands) for f in (compiled, program))
    torch.testing.assert_close(results, expected)


@both_kinds
@pytest.mark.parametrize(("adjoint_a", "adjoint_b"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize(
    ("a", "b"), [((2, 4, 3), (2, 3, 5)), ((2, 1, 4, 3), (5, 3, 2)), ((3,), (2, 3, 4)), ((2, 4, 3), (3,)), ((3,), (3,))]
)
def test_matmul_gradients_and_vmap(a, b, adjoint_a, adjoint_b, dtype):
    A, B = normal((3, *a), dtype), normal((3, *b), seed=1)
    A, B = tensors([x.mT if flag and x.ndim > 2 else x for x, flag in [(A, adjoint_a), (B, adjoint_b)]], grad=True)
    function = functools.partial(glt.matmul, adjoint_a=adjoint_a, adjoint_b=adjoint_b)
    assert gradcheck(function, (A[0], B[0]))
    assert gradgradcheck(function, (A[0], B[0]))
    torch.testing.assert_close(torch.vmap(function)(A, B), torch.stack(list(map(function, A, B))))
    torch.testing.assert_close(torch.vmap(function, (None, 0))(A[0], B), torch.stack([function(A[0], x) for x in B]))


@both_kinds
@pytest.mark.parametrize("name", ["matvec", "vecdot"])
def test_gradients_by_shared_matrices_and_vectors(name, dtype):
    for shapes in [(2, 4, 3), (5, 1, 1, 3)], [(5, 2, 4, 3), (3,)]:
        assert gradcheck(getattr(glt, name), tensors([normal(shape, dtype) for shape in shapes], grad=True))


@both_kinds
@pytest.mark.usefixtures("either_route")
def test_a_gradient_by_a_hermitian_matrix_is_torchs_made_hermitian_whatever_is_not_read(dtype):
    A, (B, weights) = positive_definite((2, 3, 3), dtype), tensors(normal((2, 2, 3, 3), dtype))

    def gradient(function, matrices):
        (leaf,) = tensors([matrices], grad=True)
        return torch.autograd.grad(function(leaf), leaf, weights)[0]

    for ours, theirs, upper in [
        (glt.cholesky, torch.linalg.cholesky, False),
        (lambda A: glt.cholesky(A, upper=True), lambda A: torch.linalg.cholesky(A, upper=True), True),
        (lambda A: glt.solve(A, B, assume_a="pos"), lambda A: torch.linalg.solve(A, B), False),
        (lambda A: glt.cholesky_solve(glt.cholesky(A), B), lambda A: torch.linalg.solve(A, B), False),
        (lambda A: glt.inv(A, assume_a="pos"), torch.linalg.inv, False),
    ]:
        torch.testing.assert_close(gradient(ours, only_what_is_read(A, upper)), gradient(kept_hermitian(theirs), A))


@pytest.mark.usefixtures("either_route")
def test_cholesky_under_compile_and_function_transforms():
    def program(A, b):
        L = glt.cholesky(A)
        X = glt.cholesky_solve(L, b) + glt.solve(A, b, assume_a="pos")
        return X.sum() + (glt.cholesky_inverse(L) * glt.inv(A, assume_a="pos")).sum()

    torch.compiler.reset()
    operands = tensors([positive_definite((5, 3, 3), np.float64), normal((3,))], grad=True)
    expected = torch.autograd.grad(program(*operands), operands)
    compiled = torch.compile(program, fullgraph=True, dynamic=True, backend="aot_eager")
    torch.testing.assert_close(torch.autograd.grad(compiled(*operands), operands), expected)
    torch.testing.assert_close(torch.vmap(torch.func.grad(program), (0, None))(*operands), expected[0])


@pytest.mark.usefixtures("either_route")
def test_cholesky_errors():
    A, b = tensors([np.array([np.eye(2), np.ones((2, 2))]), np.ones(2)], grad=True)
    with pytest.raises(gl.NotPositiveDefiniteError, match=r"solve: A\[1\] is not positive"):
        glt.solve(A, b, assume_a="pos")
    with pytest.raises(ValueError, match="solve: assume_a must be one of"):
        glt.solve(A, b, assume_a="sym")
    L, info = glt.cholesky_ex(A)
    L[0].sum().backward()
    assert (info.tolist(), A.grad[0].tolist()) == ([0, 2], [[0.5, 0.5], [0.5, 0.5]])


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize("dtypes", [(np.float64, np.complex128), (np.complex128, np.float64)])
def test_gradients_of_mixed_dtypes(dtypes):
    assert gradcheck(glt.solve, tensors([matrices((2,), 3, dtypes[0]), normal((3, 2), dtypes[1])], grad=True))
    assert gradcheck(glt.cholesky_solve, tensors([matrices((2,), 3, dtypes[0]), normal((3, 2), dtypes[1])], grad=True))


def test_det_gradient_of_a_singular_half_precision_matrix():
    A = torch.ones(2, 2, dtype=torch.float16, requires_grad=True)
    glt.det(A).backward()
    assert A.grad.tolist() == [[1, -1], [-1, 1]]


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_det_gradient_outlives_the_determinant(size):
    (A,) = tensors([np.diag([size, 2 * size])], grad=True)
    glt.det(A).backward()
    np.testing.assert_allclose(A.grad, np.diag([2 * size, size]), rtol=1e-12)


@pytest.mark.parametrize("name", LINALG)
def test_vmap(name):
    operands, options = call(name, (4, 2))
    function = functools.partial(getattr(glt, name), **options)
    results = torch.vmap(function, in_dims=1, out_dims=1)(*tensors(operands))
    assert_same(results, getattr(gl, name)(*operands, **options))


@pytest.mark.parametrize("dims", [(0, None), (None, 0), (0, 0)])
@pytest.mark.parametrize(("batch", "rhs"), [((), (3,)), ((2,), (3,)), ((), (2, 3, 3)), ((2, 1), (5, 3, 1))])
def test_vmap_with_broadcasting(batch, rhs, dims):
    A, B = tensors([matrices((3, *batch), 3), normal((3, *rhs))])
    members = [[x[0 if dim is None else i] for x, dim in zip((A, B), dims, strict=True)] for i in range(3)]
    expected = [torch.stack(part) for part in zip(*(glt.solve_ex(*member) for member in members), strict=True)]
    results = torch.vmap(glt.solve_ex, dims)(*(x[0] if dim is None else x for x, dim in zip((A, B), dims, strict=True)))
    torch.testing.assert_close(list(results), expected)


def test_vmap_does_not_take_its_axis_for_a_matrix_axis():
    with pytest.raises(gl.ShapeError, match=r"got \(3,\)"):
        torch.vmap(glt.det)(torch.eye(3))


@pytest.mark.usefixtures("either_route")
@pytest.mark.parametrize("name", ["solve", "solve_triangular", "inv", "det", "slogdet"])
def test_function_transforms_match_torch(name):
    operands, options = call(name)

    def jacobians(library):
        def function(*members):
            return parts(getattr(library, name)(*members, **options))[-1]

        return torch.vmap(torch.func.jacrev(function))(*tensors(operands))

    torch.testing.assert_close(jacobians(glt), jacobians(torch.linalg))


def test_forward_mode_compiles_and_reaches_the_bare_operators():
    A, E = tensors([matrices((2,), 3), normal((2, 3, 3))])
    expected = torch.func.jvp(torch.linalg.inv, (A,), (E,))
    torch.testing.assert_close(torch.func.jvp(torch.ops.gpulinalg.inv, (A,), (E,)), expected)
    torch.compiler.reset()
    compiled = torch.compile(lambda A, E: torch.func.jvp(glt.inv, (A,), (E,)), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(A, E), expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_autocast_computes_in_float32(dtype, backend):
    def program(A):
        with torch.autocast("cpu", dtype):
            return glt.inv(A @ A)

    torch.compiler.reset()
    (A,) = tensors([matrices((2,), 3, np.float32)], grad=True)
    result = (torch.compile(program, fullgraph=True, backend=backend) if backend else program)(A)
    rounded = A.to(dtype)
    expected = torch.linalg.inv((rounded @ rounded).float())
    torch.testing.assert_close(result, expected)
    gradients = [torch.autograd.grad(x.sum(), A)[0] for x in (result, expected)]
    torch.testing.assert_close(*gradients, rtol=0, atol=torch.finfo(dtype).eps)


def test_a_gradient_taken_under_autocast_keeps_its_precision():
    (A,) = tensors([matrices((2,), 3, np.float32)])
    gradient = torch.func.grad(lambda A: glt.inv(A).sum() + glt.qr(A).R.sum() + glt.det(A).sum())
    with torch.autocast("cpu"):
        found = gradient(A)
    torch.testing.assert_close(found, gradient(A))


def test_results_can_be_saved_and_exported():
    class Module(torch.nn.Module):
        def forward(self, A):
            return glt.slogdet(A), glt.lu(A), glt.eigh(A)

    def reloaded(save, load, value):
        save(value, file := io.BytesIO())
        file.seek(0)
        return load(file)

    (A,) = tensors([matrices((2,), 3)])
    expected = Module()(A)
    program = reloaded(torch.export.save, torch.export.load, torch.export.export(Module(), (2 * A,))).module()
    for results in reloaded(torch.save, torch.load, expected), program(A):
        assert list(map(type, results)) == list(map(type, expected))
        torch.testing.assert_close(results, expected)


def test_an_operand_can_still_be_resized():
    A = torch.eye(2)
    glt.det(A), gl.det(A)
    assert A.untyped_storage().resizable()


@pytest.mark.usefixtures("either_route")
def test_errors():
    A, b = tensors([np.array([np.eye(2), np.ones((2, 2))]), np.ones(2)], grad=True)
    with pytest.raises(gl.SingularMatrixError, match=r"solve: A\[1\] is singular"):
        glt.solve(A, b)
    X, info = glt.solve_ex(A, b)
    X[0].sum().backward()
    assert info.tolist() == [0, 2]
    assert A.grad[0].tolist() == [[-1, -1], [-1, -1]]
    with pytest.raises(gl.ShapeError, match="solve: A has shape"):
        glt.solve(A, torch.ones(3))
    with pytest.raises(gl.DeviceError, match="solve: A is on cpu but another operand is on meta"):
        glt.solve(A, b.to("meta"))
    with pytest.raises(TypeError, match="solve: B must be a tensor; got list"):
        glt.solve(A, [1, 2])
    with pytest.raises(TypeError, match="solve_triangular: upper must be True or False"):
        glt.solve_triangular(A, b, upper="L")
    for args, kwargs in [((A,), {}), ((A, b, True), {}), ((A, b), {"A": A}), ((A, b), {"out": b})]:
        with pytest.raises(TypeError, match=r"solve: .* argument"):
            glt.solve(*args, **kwargs)
    with pytest.raises(gl.DTypeError, match=r"solve: A has dtype torch\.bfloat16"):
        glt.solve(A.bfloat16(), b)
    with pytest.raises(gl.DTypeError, match="det: A is a sparse"):
        glt.det(torch.eye(2).to_sparse())
    with pytest.raises(TypeError, match="solve: strategy must be a string; got None"):
        glt.solve(A, b, strategy=None)


@pytest.mark.skipif(not hasattr(torch.Tag, "cudagraph_unsafe"), reason="this PyTorch has no such tag")
@pytest.mark.parametrize("name", [*LINALG, "cofactors", "solve_keeping_factors"])
def test_a_compiled_cuda_graph_leaves_the_operators_out(name):
    assert torch.Tag.cudagraph_unsafe in getattr(torch.ops.gpulinalg, name).default.tags


def borrow_threads_and_fork():
    A = torch.from_numpy(np.random.default_rng(0).random((50_000, 4, 4)))
    torch.set_num_threads(3)
    gl.set_num_threads(2)
    A.exp()
    threads = len(os.listdir("/proc/self/task"))
    inverses = glt.inv(A).numpy()
    assert len(os.listdir("/proc/self/task")) == threads
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        if not os.fork():  # where GNU OpenMP would hang
            os._exit(not np.array_equal(glt.inv(A).numpy(), inverses))
    assert os.wait()[1] == 0
    assert np.array_equal(gl.inv(A.numpy()), inverses)


@linux_only
def test_the_operators_run_on_pytorchs_threads_until_a_fork():
    run_alone(borrow_threads_and_fork)

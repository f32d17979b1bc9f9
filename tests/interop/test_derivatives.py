"""Every function's derivatives against finite differences, in both modes and to the second order."""

import functools
import inspect
import itertools
import math
import tracemalloc
import weakref

import numpy as np
import pytest

import gpulinalg as gl
from gpulinalg._core.operation import OPERATIONS
from tests.interop.systems import matrices, normal, parts

torch = pytest.importorskip("torch")

import gpulinalg.torch as glt  # noqa: E402
from gpulinalg._core.autograd import operators  # noqa: E402
from gpulinalg._ops.products import derivatives as products  # noqa: E402
from gpulinalg._ops.solve import derivatives  # noqa: E402

EITHER = (False, True)
CHOICES = {
    **dict.fromkeys(["upper", "left", "adjoint", "unitriangular", "adjoint_a", "adjoint_b", "p_indices"], EITHER),
    "full_matrices": EITHER,
    "assume_a": ("general", "pos"),
    "UPLO": "LU",
    "mode": ("reduced", "r"),
    "l_and_u": ((2, 1), (0, 4)),
}
# The batch axes of the first operand and of the last, and whether right-hand sides are vectors.
BATCHES = [((2,), (2,), False), ((), (), True), ((2, 1), (3,), False), ((), (2,), True), ((2,), (), False)]


class Case:
    """A call that the row's signature describes, as a smooth function of its floating-point operands."""

    def __init__(self, name, options, m, n, batch, last_batch, vector, dtype):
        operation, self.name, self.options = OPERATIONS[name], name, dict(options)
        signature = operation.signature
        if signature.rhs and vector:
            self.options["vector"] = bool(last_batch)
        self.hermitian = name in ("cholesky", "cholesky_ex", "eigh", "eigvalsh") or options.get("assume_a") == "pos"
        ndims = dict.fromkeys(signature.operands, 1 if vector and signature.rhs else 2)
        sizes = {"m": m, "n": n, "r": min(m, n), "k": 2, "k?": 2, "n-1": max(n - 1, 0)}
        sizes["l+u+1"] = sum(options.get("l_and_u", ())) + 1
        labels, arrays = signature.resolved(ndims, options), {}
        for seed, operand in enumerate(signature.operands):
            core = [sizes[label] for label in labels[operand]][
                :: -1 if options.get(f"adjoint_{operand.lower()}") else 1
            ]
            is_last = seed == len(signature.operands) - 1 > 0 and operand != "pivots"
            arrays[operand] = normal((*(last_batch if is_last else batch), *core), dtype, seed) / 2
        first = arrays[operation.operands[0]]
        if name == "solve_tridiagonal":
            first += 3
        elif name == "solve_banded":
            first[..., options["l_and_u"][1], :] += 3
        elif operation.family != "products":
            first += np.eye(m, n) * np.arange(3, 3 + n)
            first[..., -1:, :1] += 0 if self.hermitian else 5  # so that rows are swapped
        if "pivots" in arrays:
            arrays["LU"], arrays["pivots"] = gl.lu_factor(first)
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        self.fixed = {name: x for name, x in tensors.items() if name == "pivots"}
        self.names = [name for name in tensors if name != "pivots"]
        self.operands = tuple(tensors[name].requires_grad_() for name in self.names)

    def __call__(self, first, *others):
        first = (first + first.mH) / 2 if self.hermitian else first  # the changes for which such a gradient holds
        operands = dict(zip(self.names, (first, *others), strict=True))
        results = parts(getattr(glt, self.name)(**operands, **self.fixed, **self.options))
        if self.name == "eigh":  # the vectors' phases are arbitrary
            results = results[0], results[1].unsqueeze(-2) * results[1].conj().unsqueeze(-3)
        if self.name == "svd":
            (U, S, Vh), k = results, results[1].shape[-1]
            results = S, U[..., None, :k] * Vh.mT[..., None, :, :k]
        return tuple(x for x in results[self.name in ("lu", "lu_unpack") :] if x.is_floating_point() or x.is_complex())


def shapes(name):
    is_oblong = next(iter(OPERATIONS[name].signature.operands.values())) == ("m", "n")
    return [(3, 3), (4, 2), (2, 4)] if is_oblong else [(3, 3)]


def cases(name, dtype):
    """Every combination of options and shape. The batches take turns."""
    chosen = {
        option: CHOICES[option] for option in inspect.signature(getattr(gl, name)).parameters if option in CHOICES
    }
    combinations = list(itertools.product(shapes(name), *chosen.values()))
    least = len(BATCHES) if len(OPERATIONS[name].operands) > 1 else 2
    for turn in range(max(len(combinations), least)):
        shape, *values = combinations[turn % len(combinations)]
        batches = BATCHES[(turn + (dtype == np.complex128)) % len(BATCHES)]
        yield Case(name, dict(zip(chosen, values, strict=True)), *shape, *batches, dtype)


def usual_case(name, dtype=np.float64, batch=(2,), size=3):
    options = {"solve_triangular": {"upper": False}, "solve_banded": {"l_and_u": (2, 1)}}.get(name, {})
    return Case(name, options, size, size, batch, batch, False, dtype)


def assert_derivatives(function, operands):
    torch.manual_seed(0)
    torch.autograd.gradcheck(function, operands, fast_mode=True, check_forward_ad=True, check_undefined_grad=False)
    torch.autograd.gradgradcheck(
        function, operands, fast_mode=True, check_fwd_over_rev=True, check_undefined_grad=False
    )


both_kinds = pytest.mark.parametrize("dtype", [np.float64, np.complex128])
every_function = pytest.mark.parametrize("name", glt.__all__)


@both_kinds
@every_function
def test_against_finite_differences(name, dtype):
    for case in cases(name, dtype):
        try:
            assert_derivatives(case, case.operands)
        except Exception as error:
            error.add_note(f"{case.options}, {[x.shape for x in case.operands]}")
            raise


@both_kinds
@pytest.mark.parametrize("name", ["solve", "solve_ex"])
def test_solving_with_kept_factors(name, dtype, monkeypatch):
    monkeypatch.setattr(derivatives, "MAX_REFACTORED", 0)
    for case in cases(name, dtype):
        if not case.hermitian:
            assert_derivatives(case, case.operands)


@pytest.mark.parametrize("name", ["solve", "det", "svd"])
def test_the_route_of_gpu_tensors(name, monkeypatch):
    """They go through the dispatcher, reach the plain functions as tensors, and have PyTorch's products."""
    monkeypatch.setattr(operators, "_are_plain", lambda operands: False)
    monkeypatch.setattr(operators, "_USUAL_DTYPES", frozenset())
    monkeypatch.setattr(products, "_matmul", products._torchs_matmul)
    case = usual_case(name, np.complex128)
    assert_derivatives(case, (case.operands[0].real.detach().requires_grad_(), *case.operands[1:]))


@every_function
def test_derivatives_stay_on_the_operands_device(name):
    case = usual_case(name)
    case.fixed = {name: x.to("meta") for name, x in case.fixed.items()}
    operands = tuple(x.to("meta") for x in case.operands)
    gradients = torch.autograd.grad(sum(x.sum() for x in case(*operands)), operands)
    assert all(x.is_meta for x in (*gradients, *torch.func.jvp(case, operands, operands)[1]))


@pytest.mark.parametrize("name", ["det", "eigh"])
def test_a_traced_tangent_can_be_folded(name):
    case = usual_case(name)
    A = case.operands[0].detach()
    torch.testing.assert_close(torch.func.linearize(case, A)[1](A.sin()), torch.func.jvp(case, (A,), (A.sin(),))[1])


@pytest.mark.parametrize("name", ["solve", "solve_triangular", "cholesky_solve", "lu_solve", "lstsq", "matvec"])
def test_a_shared_matrix_has_no_gradient_for_each_member(name):
    options = {"upper": True} if name == "solve_triangular" else {}
    case = Case(name, options, 64, 64, (), (1000,), True, np.float64)
    results = case(*case.operands)[0].sum()
    tracemalloc.start()
    results.backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 64 * 64 * 8 / 4


@every_function
def test_the_four_ways_to_a_hessian_agree(name):
    case = usual_case(name)
    operands = tuple(x.detach() for x in case.operands)
    every = tuple(range(len(operands)))

    def loss(*operands):
        return sum(x.sin().sum() for x in case(*operands))

    expected = torch.autograd.functional.hessian(loss, operands, vectorize=True)
    jacobian = functools.partial(torch.autograd.functional.jacobian, loss, operands, vectorize=True)
    torch.testing.assert_close(jacobian(strategy="forward-mode"), jacobian())
    for outer, inner in itertools.product([torch.func.jacfwd, torch.func.jacrev], repeat=2):
        torch.testing.assert_close(outer(inner(loss, every), every)(*operands), expected)


@pytest.mark.parametrize("name", [name for name in glt.__all__ if len(usual_case(name).names) > 1])
def test_each_operand_alone_and_of_the_other_kind(name):
    real, complex_ = usual_case(name), usual_case(name, np.complex128)
    for varied, fixed in [(real, complex_), (complex_, real)]:
        for at, operand in enumerate(varied.operands):
            operands = [operand if other == at else x.detach() for other, x in enumerate(fixed.operands)]
            torch.autograd.gradcheck(real, operands, fast_mode=True, check_forward_ad=True, check_undefined_grad=False)


@every_function
@pytest.mark.parametrize(("batch", "size"), [((0,), 3), ((2,), 0)])
def test_empty_operands(name, batch, size):
    case = usual_case(name, batch=batch, size=size)
    gradients = torch.autograd.grad(sum(x.sum() for x in case(*case.operands)), case.operands)
    assert [x.shape for x in gradients] == [x.shape for x in case.operands]
    results, tangents = torch.func.jvp(case, case.operands, case.operands)
    assert [x.shape for x in tangents] == [x.shape for x in results]


@every_function
def test_a_backward_pass_changes_nothing_that_it_is_given(name):
    case = usual_case(name)
    results = case(*case.operands)
    weights = [torch.rand_like(x) for x in results]
    given = [*weights, *results, *case.operands]
    before = [x.clone() for x in given]
    in_place, recorded = (
        torch.autograd.grad(results, case.operands, weights, retain_graph=True, create_graph=flag) for flag in EITHER
    )
    torch.testing.assert_close(in_place, recorded)
    torch.testing.assert_close(given, before, rtol=0, atol=0)


@every_function
def test_each_result_alone(name):
    """The others then have no gradient, not even zeros."""
    case = usual_case(name)
    results = case(*case.operands)
    gradient = functools.partial(torch.autograd.grad, inputs=case.operands, retain_graph=True, materialize_grads=True)
    for result in results:
        with_zeros = [torch.full_like(other, other is result) for other in results]
        torch.testing.assert_close(gradient(result.sum()), gradient(results, grad_outputs=with_zeros))


def test_a_graph_is_freed_without_the_garbage_collector():
    (A,) = usual_case("inv").operands
    X = glt.inv(A)
    gradient = torch.autograd.grad(X, A, X, create_graph=True)[0]
    references = [weakref.ref(x) for x in (A, X, gradient)]
    del A, X, gradient
    assert [reference() for reference in references] == [None] * 3


@every_function
def test_no_gradient_is_lazily_conjugated(name):
    for case in cases(name, np.complex128):
        loss = sum(result.abs().sum() for result in case(*case.operands))
        assert not any(gradient.is_conj() for gradient in torch.autograd.grad(loss, case.operands))


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_a_compiled_call_raises_although_its_result_is_not_used(needs_gradient):
    def checked(A):
        glt.cholesky(A)
        return A + 1

    with pytest.raises(gl.NotPositiveDefiniteError):
        torch.compile(checked, backend="aot_eager", fullgraph=True)(-torch.eye(2).requires_grad_(needs_gradient))


@every_function
def test_opcheck(name):
    case = usual_case(name, np.complex128 if len(name) % 2 else np.float64)
    given, op = (
        dict(zip(case.names, case.operands, strict=True)) | case.fixed,
        getattr(torch.ops.gpulinalg, name).default,
    )
    torch.library.opcheck(op, [given[one.name] for one in op._schema.arguments if one.name in given], case.options)


def test_opcheck_of_the_derivatives_own_operators():
    ops, (A, B) = torch.ops.gpulinalg, usual_case("solve").operands
    torch.library.opcheck(ops.solve_keeping_factors, (A, B), {"caller": "solve", "check_errors": True})
    options = {"left": True, "adjoint": True, "strategy": "auto"}
    torch.library.opcheck(ops.solve_by_factors, (A, B, *glt.lu_factor(A.detach())), options)
    torch.library.opcheck(ops.cofactors, (A, glt.det(A.detach())))
    torch.library.opcheck(ops.cofactor_changes, (A, A[0].detach().requires_grad_()))


@pytest.mark.parametrize("scale", [1, 1 + 2j])
def test_det_has_every_derivative_at_every_rank(scale):
    nearly, twice = np.arange(1.0, 10).reshape(3, 3) / 7, [[1, 2, 3], [2, 4, 6], [1, 0, 1]]
    A = torch.tensor(scale * np.array([nearly, twice, np.ones((3, 3)), np.zeros((3, 3)), matrices((), 3)]))
    directions = torch.tensor(normal((4, *A.shape), A.numpy().dtype))

    def derivatives_along(det, A):
        found, A = [], A.clone().requires_grad_()
        value = det(A).real.sum()
        for E in directions[: A.shape[-1], ..., : A.shape[-1], : A.shape[-1]]:
            found += torch.autograd.grad(value, A, create_graph=True)
            value = (found[-1] * E).real.sum()
        return found

    def leibniz(A):
        n = A.shape[-1]
        orders = map(list, itertools.permutations(range(n)))
        return sum(np.linalg.det(np.eye(n)[p]) * math.prod(A[..., range(n), p].unbind(-1)) for p in orders)

    for n in (1, 2, 3):
        torch.testing.assert_close(*(derivatives_along(det, A[:, :n, :n]) for det in (glt.det, leibniz)))
    assert_derivatives(glt.det, (A.requires_grad_(),))

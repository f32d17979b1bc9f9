"""What ptxas makes of the fused kernels. It needs CuPy and NVRTC, but no GPU."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import gpulinalg as gl
from gpulinalg._core.devices import family_backend
from gpulinalg._core.operation import OPERATIONS, bind
from gpulinalg._core.signature import RHS
from gpulinalg._core.spec import Spec, column_major
from gpulinalg._core.task import make_task
from gpulinalg._gpu.compile import compile_kernel
from gpulinalg._gpu.fused import Launch, prepare
from gpulinalg._gpu.probe import Card
from gpulinalg._gpu.tiling import WARP

CARDS = {"80": Card(163 << 10, 108), "90": Card(227 << 10, 132)}  # an A100 and an H100
DTYPES = ("float32", "float64", "complex64", "complex128")
SIZES = (*range(1, 10), 16, 17, 32, 36, 55, 64, 75)
CALLS = {
    "solve_triangular": (gl.solve_triangular, {"upper": True, "check_errors": False}),
    "lu_factor": (gl.lu_factor_ex, {}),
    "lu_solve": (gl.lu_solve, {"check_errors": False}),
    "solve": (gl.solve_ex, {}),
    "inv": (gl.inv_ex, {}),
    "det": (gl.det, {}),
    "slogdet": (gl.slogdet, {}),
    "cholesky": (gl.cholesky_ex, {}),
    "cholesky_solve": (gl.cholesky_solve, {"check_errors": False}),
    "cholesky_inverse": (gl.cholesky_inverse, {"check_errors": False}),
    "solve_pos": (gl.solve_ex, {"assume_a": "pos"}),
    "inv_pos": (gl.inv_ex, {"assume_a": "pos"}),
}
_LARGE_BATCH = 2**20
# Of a multiprocessor of both cards. Each of its four quarters gives registers to whole warps, 8 to a thread at a time.
_QUARTER_REGISTERS, _MAX_WARPS, _MAX_BLOCKS, _RESERVED_BYTES = 16384, 64, 32, 1024


class Kernel(NamedTuple):
    name: str
    launch: Launch


class Usage(NamedTuple):
    registers: int
    spilled_bytes: int
    local_bytes: int
    resident_warps: int


def kernels(dtype: str, sizes: Iterable[int], calls: Iterable[str]) -> Iterator[Kernel]:
    """For each size and call, the kernel that a family's small batches share, and that of a large batch."""
    for n, call in itertools.product(sizes, calls):
        shared = _launch(call, n, 2, dtype)
        yield Kernel(f"any small batch of {shared.file.partition('/')[0]} {dtype} n={n}", shared)
        yield Kernel(f"{call} {dtype} n={n}", _launch(call, n, _LARGE_BATCH, dtype))


def usage(launch: Launch, architecture: str) -> Usage:
    log = compile_kernel(launch.file, launch.kernel, architecture, "--ptxas-options=-v").log
    registers, spilled, local = (
        max(map(int, re.findall(rf"(\d+) {what}", log))) for what in ("registers", "bytes spill stores", "bytes stack")
    )
    block_warps = launch.shape.warps
    by_registers = 4 * (_QUARTER_REGISTERS // (-(-registers // 8) * 8 * WARP))
    by_shared = (CARDS[architecture].shared_bytes + _RESERVED_BYTES) // (launch.shape.shared_bytes + _RESERVED_BYTES)
    blocks = min(min(by_registers, _MAX_WARPS) // block_warps, by_shared, _MAX_BLOCKS)
    return Usage(registers, spilled, local, blocks * block_warps)


def _launch(call: str, n: int, batch: int, dtype: str) -> Launch:
    function, options = CALLS[call]
    operands = []
    for name, labels in OPERATIONS[function.__name__].signature.operands.items():
        shape = (batch, *(1 if label == RHS else n for label in labels))
        spec = Spec(shape, "int32" if name == "pivots" else dtype, "cuda:0")
        operands.append(column_major(shape, spec.dtype, spec.device) if name == "LU" else spec)
    operation, _, values, _ = bind(function, operands, options)
    checked = operation.check(operands, values, [])
    task = make_task(checked.problem, [*operands, *checked.results])
    records = {kernel.id: kernel for kernel in family_backend(task.routine.family, "cuda").KERNELS[task.routine.name]}
    build = records["team" if records["thread"].limit(task) else "thread"].build
    return prepare(task, build.body(task), build.driver, CARDS["90"])

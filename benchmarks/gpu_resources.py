"""Prints what ptxas makes of each fused GPU kernel: registers, spills, shared memory and occupancy.

It needs CuPy and NVRTC, but no GPU. It exits with 1 if a kernel spills or keeps an array in local memory.
"""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpulinalg._core.operation import bind
from gpulinalg._gpu.compile import compile_kernel
from gpulinalg._gpu.fused import Launch, prepare
from gpulinalg._core.spec import Spec, column_major
from gpulinalg._strategy import gpu
from gpulinalg._gpu.tiling import WARP, Card
from gpulinalg._task import make_task
from gpulinalg._cli import report
from gpulinalg._cli.cases import DTYPES, LINALG, ON_FACTORS, SOLVES, Case
from gpulinalg._cli.peers import our_call

CARDS = {"80": Card(163 << 10, 108), "90": Card(227 << 10, 132)}  # an A100 and an H100
SIZES = (*range(1, 10), 16, 17, 32, 64)
OPERATIONS = (*SOLVES, "lu_factor", "inv", "det", "slogdet")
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


def kernels(dtype: str, sizes: Iterable[int], operations: Iterable[str]) -> Iterator[Kernel]:
    """For each size, the kernel that all small batches share, and that of each operation on a large batch."""
    for n in sizes:
        yield Kernel(f"any call {dtype} n={n}", _launch(Case("solve", n, 2, dtype, device="cuda")))
        for operation in operations:
            yield Kernel(f"{operation} {dtype} n={n}", _launch(Case(operation, n, _LARGE_BATCH, dtype, device="cuda")))


def usage(launch: Launch, architecture: str) -> Usage:
    log = compile_kernel(launch.file, launch.kernel, architecture, "--ptxas-options=-v").log
    registers, spilled, local = (
        max(map(int, re.findall(rf"(\d+) {what}", log))) for what in ("registers", "bytes spill stores", "bytes stack")
    )
    block_warps = launch.shape.threads // WARP
    by_registers = 4 * (_QUARTER_REGISTERS // (-(-registers // 8) * 8 * WARP))
    by_shared = (CARDS[architecture].shared_bytes + _RESERVED_BYTES) // (launch.shape.shared_bytes + _RESERVED_BYTES)
    blocks = min(min(by_registers, _MAX_WARPS) // block_warps, by_shared, _MAX_BLOCKS)
    return Usage(registers, spilled, local, blocks * block_warps)


def _launch(case: Case) -> Launch:
    shape, (function, options) = (case.batch, case.n, case.n), our_call(case)
    operands = [Spec(shape, case.dtype, case.device)]
    if case.operation in ON_FACTORS:
        operands = [column_major(shape, operands[0].dtype, case.device), Spec(shape[:2], "int32", case.device)]
    if case.operation in SOLVES:
        operands.append(Spec((*shape[:2], case.nrhs), case.dtype, case.device))
    operation, _, values, _ = bind(function, operands, options)
    checked = operation.check(operands, values, [])
    task = make_task(checked.problem, [*operands, *checked.results])
    return prepare(task, gpu.PER_BLOCK if case.n > WARP else gpu.named(task, "fused"), CARDS["90"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--architectures", nargs="+", choices=CARDS, default=list(CARDS))
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES)
    parser.add_argument("--sizes", nargs="+", type=int, choices=range(1, 97), metavar="1..96", default=SIZES)
    parser.add_argument("--operations", nargs="*", choices=LINALG, default=OPERATIONS)
    args = parser.parse_args()
    rows, faults = [], 0
    chosen = {
        kernel.name: kernel.launch for dtype in args.dtypes for kernel in kernels(dtype, args.sizes, args.operations)
    }
    for name in report.progress(list(chosen)):
        for architecture in args.architectures:
            *used, warps = found = usage(chosen[name], architecture)
            figures = (*used, *chosen[name].shape[1:], f"{warps / _MAX_WARPS:.0%}")
            rows.append([name, f"sm_{architecture}", *map(str, figures)])
            faults += bool(found.spilled_bytes or found.local_bytes)
    header = ["kernel", "for", "registers", "spilled bytes", "local bytes", "threads", "shared bytes", "occupancy"]
    print(f"{report.table(header, rows)}\n\n{faults} of {len(rows)} spill or use local memory.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

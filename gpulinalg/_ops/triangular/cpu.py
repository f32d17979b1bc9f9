"""The CPU's kernels that solve with given triangles, and their thresholds. docs/performance.md has the machine."""

from collections.abc import Mapping
from functools import partial

from gpulinalg._core.kernels import Kernel
from gpulinalg._core.task import Task
from gpulinalg._cpu import isa, records, threads

Sizes = Mapping[str, tuple[int, int]]  # by dtype: the smallest and the largest

# The sizes at which streaming lanes win, with several right-hand sides or a strided matrix.
_LANE_STREAM_SIZES = {"float32": (17, 200), "float64": (12, 120), "complex64": (12, 200), "complex128": (9, 100)}


def solvers(lane_stream_sizes: Sizes, *, reads_twice: bool) -> tuple[Kernel, ...]:
    """For a routine that is given its factors. `reads_twice` says that it substitutes forward and backward."""
    lane_stream = Kernel(
        "lane stream",
        "fused",
        "streaming SIMD lanes",
        "there are many triangles and few right-hand sides, so each streams through one lane",
        _lane_stream_limit,
        partial(_lane_stream_cost, lane_stream_sizes, reads_twice),
        partial(records.build_fused, records.no_products, in_lanes=True, streaming=True),
    )
    return lane_stream, records.lanes(_lane_cost), stream(), records.tiles(), *records.lapack()


def stream(factorisation: str = "", products: records.Products = records.no_products) -> Kernel:
    """Streaming substitution, after any factorisation in the tiles."""
    description, reason = (
        "streaming substitution",
        "with so few right-hand sides, a solve only has to read its triangles once",
    )
    if factorisation:
        description = f"{factorisation} in register tiles, then {description}"
        reason = f"each matrix is factored in cache, and {reason}"
    cost = partial(_stream_cost, not factorisation)
    build = partial(records.build_fused, products, streaming=True)
    return Kernel("stream", "fused", description, reason, _stream_limit, cost, build)


def _stream_limit(task: Task) -> str | None:
    most = records.drivers(task).LIMITS["streamed rhs"]
    return records.row_limit(task) if 0 < task.nrhs <= most else f"streams 1 to {most} right-hand sides"


def _lane_stream_limit(task: Task) -> str | None:
    most = records.extension("triangular", task).LIMITS["lane stream size"]
    return None if 0 < task.nrhs <= 8 and 4 < task.n <= most else f"streams 5 to {most} rows through the lanes"


def _lane_cost(task: Task) -> float:
    if task.nrhs > 40:
        return records.lane_cost(task, 15)
    if task.nrhs < 8:
        return records.lane_cost(task, 52)
    return records.lane_cost(
        task, {4: 30, 8: 10, 16: 5}[task.dtype.itemsize] if task.nrhs >= isa.lanes(task.dtype) else 44
    )


def _keeps_rhs_in_registers(task: Task) -> bool:
    """Both streaming kernels do that with one right-hand side, if the rows or the columns are contiguous."""
    return task.nrhs == 1 and task.dtype.itemsize in (task.rows[0], task.cols[0])


def _lane_stream_cost(sizes: Sizes, reads_twice: bool, task: Task) -> float:
    (smallest, largest), lanes = sizes[task.dtype.name], isa.lanes(task.dtype)
    if _keeps_rhs_in_registers(task):
        smallest = 10 if task.dtype.itemsize == 4 else 9
        largest = 110 if isa.vector_bytes() == 64 else task.n
        if reads_twice:  # a larger group is not fetched whole, and its bands come slowly from beyond L2
            largest = 80 if task.dtype.itemsize == 4 else 64
    least_batch = lanes * (0.5 if task.n < 48 else threads.limit())
    return 0.5 if smallest <= task.n <= largest and task.nrhs <= lanes // 2 and task.batch >= least_batch else 2


def _stream_cost(is_given: bool, task: Task) -> float:
    """Tiles spend a whole vector on one right-hand side, but need no transposes."""
    if not is_given:
        return 0.8 if task.nrhs == 1 else 2
    by_columns = (task.cols if task.flags.transpose else task.rows)[0] == task.dtype.itemsize
    few = by_columns and task.nrhs <= 4 and isa.lanes(task.dtype) == 16 and task.n > 100
    return 0.8 if few or _keeps_rhs_in_registers(task) else 2


KERNELS = {"trtrs": solvers(_LANE_STREAM_SIZES, reads_twice=False)}

"""The CPU's thresholds: which kernel runs a task, and how threads divide it. docs/performance.md has the machine."""

import math
from typing import NamedTuple

from gpulinalg._cpu import isa, job, threads
from gpulinalg._cpu.blas_threads import MAX_CALLS
from gpulinalg._core.errors import StrategyError
from gpulinalg._problem import Product, Slot, Source
from gpulinalg._strategy.method import Method
from gpulinalg._task import Task

KERNELS = ("SIMD lanes", "streaming SIMD lanes", "register tiles", "streaming substitution", "thin product", "LAPACK")
LANES, LANE_STREAM, TILES, STREAM, THIN = (Method("fused", kernel) for kernel in KERNELS[:5])
LOOPED, BATCHED = Method("looped", "LAPACK"), Method("batched", "LAPACK")
_IN_LANES = (LANES, LANE_STREAM, THIN)

MAX_LANE_SIZE, MAX_EXACT_RCOND, MAX_LANE_STREAM_SIZE = job.LANE_LIMITS
MAX_FUSED_ROWS = 2**24  # the pivot search counts rows in floats
MAX_LIBRARY_THREADS = MAX_CALLS

# The largest sizes at which the lanes win in a large batch: with few right-hand sides, and with about as many as rows.
_LANE_SIZES = {"float32": (47, 31), "float64": (39, 30), "complex64": (39, 26), "complex128": (30, 22)}
# The sizes at which streaming lanes win, with several right-hand sides or a strided matrix.
_LANE_STREAM_SIZES = {
    Source.FACTORS: {"float32": (53, 110), "float64": (40, 100), "complex64": (49, 110), "complex128": (10, 100)},
    Source.TRIANGLE: {"float32": (17, 200), "float64": (12, 120), "complex64": (12, 200), "complex128": (9, 100)},
}

_CACHED_BYTES = 32 << 20
_LONGEST_PADDED = 1 << 15  # rows or columns of a matrix that is thinner than a vector
_NS_PER_THREAD = 8_000  # the least work that pays for one more thread
_NS_PER_TEAM_THREAD = 100_000  # the same inside one matrix, where threads meet after every block
_COLUMNS_PER_TEAM_THREAD = 160  # one thread factors each block, which bounds what more of them gain
_MAX_CHUNK_NS = 5_000_000  # Ctrl-C is answered between chunks
_CHUNKS_PER_THREAD = 8


class Schedule(NamedTuple):
    threads: int
    inside_members: bool  # the threads work together on one matrix after another
    chunk: int  # members that a thread takes at a time
    column_chunk: int  # right-hand sides likewise


def fastest(task: Task) -> tuple[Method, str]:
    if task.m > MAX_FUSED_ROWS:
        return LOOPED, f"the fused kernels take at most {MAX_FUSED_ROWS} rows"
    if task.source is Source.MATRIX and min(task.m, task.n) < _lanes(task) and max(task.m, task.n) > _LONGEST_PADDED:
        return BATCHED, "the fused kernels would pad so thin a matrix to many times its size"
    return _fastest_fused(task)


def named(task: Task, strategy: str) -> Method:
    if strategy != "fused":
        return Method(strategy, "LAPACK")
    if task.m > MAX_FUSED_ROWS:
        raise StrategyError(f'"fused" takes at most {MAX_FUSED_ROWS} rows; got {task.m}. Use "auto" or "looped".')
    return _fastest_fused(task)[0]


def kernel_names(task: Task, method: Method) -> str:
    """The streaming kernel only substitutes, so the tiles factor for it."""
    factors_first = method == STREAM and task.source is Source.MATRIX
    return f"LU in {TILES.kernel}, then {method.kernel}" if factors_first else method.kernel


def candidates(task: Task) -> list[Method]:
    serves = {
        LANES: _fits_lanes(task),
        LANE_STREAM: _fits_lane_stream(task),
        TILES: task.m <= MAX_FUSED_ROWS,
        STREAM: _fits_stream(task),
    }
    return [*(method for method, fits in serves.items() if fits), LOOPED, BATCHED]


def _lanes(task: Task) -> int:
    return isa.vector_bytes() // (task.dtype.itemsize // (2 if task.dtype.kind == "c" else 1))


def _fits_lanes(task: Task) -> bool:
    limit = MAX_EXACT_RCOND if task.product is Product.RCOND else MAX_LANE_SIZE
    return min(task.m, task.n) > 0 and max(task.m, task.n) <= limit


def _fits_lane_stream(task: Task) -> bool:
    given = task.source is not Source.MATRIX
    return given and task.product is Product.SOLUTION and 0 < task.nrhs <= 8 and 4 < task.n <= MAX_LANE_STREAM_SIZE


def _fits_stream(task: Task) -> bool:
    return task.product is Product.SOLUTION and 0 < task.nrhs <= _lanes(task) // 2 and task.m <= MAX_FUSED_ROWS


def _fastest_fused(task: Task) -> tuple[Method, str]:
    if _fits_lane_stream(task) and _lane_stream_wins(task):
        return LANE_STREAM, "there are many triangles and few right-hand sides, so each streams through one lane"
    if _fits_lanes(task) and _lanes_win(task):
        return LANES, "the matrices are small, so each takes one lane of a vector"
    if _fits_stream(task) and _stream_wins(task):
        reason = "with so few right-hand sides, a solve only has to read its triangles once"
        return STREAM, f"each matrix is factored in cache, and {reason}" if task.source is Source.MATRIX else reason
    return TILES, "the matrices are too large or too few for one to a lane, so each is worked on in cache"


def _lanes_win(task: Task) -> bool:
    size, lanes = max(task.m, task.n), _lanes(task)
    if task.source is Source.FACTORS and task.product is Product.SLOGDET:
        largest = MAX_LANE_SIZE  # only the diagonal is read
    elif task.product is Product.UNPACKED:
        largest = _LANE_SIZES[task.dtype.name][task.dtype.kind == "c"]
    elif task.nrhs > 40:
        largest = 15
    elif task.source is Source.MATRIX:
        largest = _LANE_SIZES[task.dtype.name][task.nrhs > 8 or task.product is Product.RCOND]
    elif task.nrhs < 8:
        largest = 52
    else:
        largest = {4: 30, 8: 10, 16: 5}[task.dtype.itemsize] if task.nrhs >= lanes else 44
    # A group takes as long however few lanes are filled, while tiles put right-hand sides in their lanes.
    least_batch = max(size / 5, min(task.nrhs / 4, 0.75 * lanes)) if size <= 32 else 1.5 * lanes
    return size <= largest and task.batch >= least_batch and task.nrhs <= 256


def _lane_stream_wins(task: Task) -> bool:
    smallest, largest = _LANE_STREAM_SIZES[task.source][task.dtype.name]
    if _stream_is_fast(task):
        smallest = 9 if task.source is Source.TRIANGLE or task.dtype.itemsize == 16 else 14
        largest = 110 if isa.vector_bytes() == 64 else MAX_LANE_STREAM_SIZE
        if task.source is Source.FACTORS and task.batch * task.n**2 * task.dtype.itemsize > _CACHED_BYTES:
            largest = 64  # a larger group is not fetched whole, and memory serves its bands slowly
    least_batch = _lanes(task) * (0.5 if task.n < 48 else threads.limit())
    return smallest <= task.n <= largest and task.nrhs <= _lanes(task) // 2 and task.batch >= least_batch


def _stream_is_fast(task: Task) -> bool:
    """Both streaming kernels keep one right-hand side in registers, if the rows or the columns are contiguous."""
    steps = task.rows[Slot.MATRIX], task.cols[Slot.MATRIX]
    return task.nrhs == 1 and (task.source is Source.MATRIX or task.dtype.itemsize in steps)


def _stream_wins(task: Task) -> bool:
    """Tiles spend a whole vector on one right-hand side, but need no transposes."""
    down = (task.cols if task.transpose else task.rows)[Slot.MATRIX]
    by_columns = task.source is not Source.MATRIX and down == task.dtype.itemsize
    return _stream_is_fast(task) or (by_columns and task.nrhs <= 4 and _lanes(task) == 16 and task.n > 100)


def _member_ns(task: Task, method: Method) -> tuple[float, float]:
    """Rough times for one member on one core: to get its factors, and for each right-hand side."""
    m, n, k = task.m, task.n, min(task.m, task.n)
    ns_per_product = (4 if task.dtype.kind == "c" else 1) / (4 * _lanes(task))
    ns_per_element = task.dtype.itemsize / 20
    if task.product is Product.MULTIPLE:
        return m * n * ns_per_product + (m + n) * ns_per_element, 0
    ns_per_column = 2 if method in _IN_LANES else 20
    factors = (k + 1) * ns_per_column + m * n * ns_per_element
    if task.source is Source.MATRIX:
        factors += k * k * (max(m, n) - k / 3) / 2 * ns_per_product
    if task.product is Product.UNPACKED:
        factors += (m * n + (0 if task.p_indices else m * m)) * ns_per_element
    return factors, n * n * ns_per_product + 2 * n * ns_per_element + 1


def schedule(task: Task, method: Method) -> Schedule:
    factors_ns, column_ns = _member_ns(task, method)
    member_ns, batch = factors_ns + task.nrhs * column_ns, max(task.batch, 1)
    limit = {LOOPED: 1, BATCHED: min(threads.limit(), MAX_LIBRARY_THREADS)}.get(method, threads.limit())
    count = max(1, min(limit, int(batch * member_ns / _NS_PER_THREAD)))
    ns_per_thread = _NS_PER_TEAM_THREAD if task.source is Source.MATRIX else _NS_PER_TEAM_THREAD / 2.5
    team = max(1, min(limit, int(factors_ns / ns_per_thread + task.nrhs * column_ns / _NS_PER_THREAD)))
    # With fewer members than threads, or a last round that leaves many idle, working inside the members may win.
    by_rows, strips = max(1, task.n / _COLUMNS_PER_TEAM_THREAD), task.nrhs / (3 * _lanes(task))
    team_ns = factors_ns / min(team, by_rows) + task.nrhs * column_ns / min(team, max(by_rows, strips))
    if method in (TILES, STREAM) and 1.2 * batch * team_ns < -(-batch // count) * member_ns:
        team = min(team, math.ceil(2 * max(by_rows, strips)))
        return Schedule(team, True, 1, _chunk(task.nrhs, column_ns, team, 3 * _lanes(task), 2))
    step = _lanes(task) if method in _IN_LANES else 1
    count = min(count, -(-batch // step))
    if method in _IN_LANES and batch >= 16 * count * step:
        step *= 3 if method is THIN else 4  # whole tiles, or whole lots of groups
    # One thread still takes its right-hand sides as a team would, so that it answers Ctrl-C between them.
    columns = _chunk(task.nrhs, column_ns, 1, 768, 1)
    return Schedule(
        count,
        count == 1 and method not in _IN_LANES,
        _chunk(batch, member_ns, count, step, _CHUNKS_PER_THREAD),
        columns,
    )


def blas_threads(task: Task, schedule: Schedule) -> int:
    """OpenBLAS would wake its threads for any matrix with two right-hand sides."""
    factors_ns, column_ns = _member_ns(task, LOOPED)
    worthwhile = schedule.threads == 1 and factors_ns + task.nrhs * column_ns > _NS_PER_TEAM_THREAD / 2
    return threads.limit() if worthwhile else 1


def _chunk(total: int, ns_each: float, count: int, multiple: int, per_thread: int) -> int:
    size = min(total / (count * per_thread if count > 1 else 1), _MAX_CHUNK_NS / max(ns_each, 1))
    return max(1, -int(-size // multiple)) * multiple

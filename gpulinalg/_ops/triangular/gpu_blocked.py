"""Triangular solves of any size, by own kernels for the diagonal blocks and cuBLAS's products for the rest."""

from typing import TYPE_CHECKING

from gpulinalg._gpu.tiling import WARP, round_up
from gpulinalg._gpu.views import View

if TYPE_CHECKING:
    from gpulinalg._gpu.staging import Staging

FEW_COLUMNS = 4  # up to here a block takes each, in one launch, and the cache shares the triangle among them
_ROW_THREADS, _COLUMN_THREADS = 128, 256
_LONE_THREADS = 1024  # for a block with a multiprocessor to itself, which has no others to hide its loads behind
_THREAD_BYTES = 256  # of a column, in registers


def solve(staging: "Staging", a: View, x: View, upper: bool, unit: bool) -> None:
    """Overwrite the row-major `x` with its solution."""
    n, dtype = x.rows, staging.task.dtype
    size, sign, corner = min(WARP, _THREAD_BYTES // dtype.itemsize), -1 if upper else 1, n - 1 if upper else 0

    def substitute(blocks: int, threads: int, template: str, *sizes: int) -> None:
        staging.launch(
            staging.kernel("triangular/substitution.cu", template, dtype, *sizes),
            staging.count * blocks,
            (threads,),
            [a.part(corner, n, corner, n).buffer, x.part(corner, n, 0, x.cols).buffer],
            a=(staging.spacing(a), sign * a.row, sign * a.col),
            x=(staging.spacing(x), sign * x.row, x.col),
            sizes=(x.cols, n, blocks),
            unit=unit,
        )

    if x.cols <= FEW_COLUMNS:
        threads = _LONE_THREADS if staging.count * x.cols <= staging.card.processors else _COLUMN_THREADS
        substitute(x.cols, threads, "substitute_columns", threads)
    elif n <= size:
        threads = min(round_up(x.cols, WARP), _ROW_THREADS)
        substitute(round_up(x.cols, threads) // threads, threads, "substitute_rows", size)
    else:
        half = round_up(n, 2 * size) // 2
        early, late = ((half, n), (0, half)) if upper else ((0, half), (half, n))
        known, rest = x.part(*early, 0, x.cols), x.part(*late, 0, x.cols)
        solve(staging, a.part(*early, *early), known, upper, unit)
        subtract_product(staging, rest, a.part(*late, *early), known)
        solve(staging, a.part(*late, *late), rest, upper, unit)


def subtract_product(staging: "Staging", c: View, a: View, b: View) -> None:
    """From the row-major `c`. To cuBLAS that is the transpose, so the factors trade places."""
    if c.rows * c.cols * a.cols:
        flips = [staging.is_column_major(factor.transposed) for factor in (b, a)]
        stored = [factor.transposed if flip else factor for factor, flip in zip((b, a), flips, strict=True)]
        operations = "".join("N" if flip else "T" for flip in flips)
        staging.call("subtract_product", operations, c.transposed, *stored, c.cols, c.rows, a.cols)

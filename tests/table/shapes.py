"""The shapes that the linear-algebra rows are sampled at."""

import itertools

import numpy as np

from tests.support.backends import Backend

# Around each SIMD width and tile edge. The last is large enough for several threads to share one matrix.
_SIZES = (*range(1, 10), 15, 16, 17, 31, 32, 33, 34, 47, 48, 49, 63, 64, 65, 130, 300)
_OBLONG = ((1, 5), (5, 1), (2, 3), (7, 4), (9, 17), (17, 8), (32, 5), (3, 32), (33, 70), (70, 33), (270, 40), (20, 270))
_NRHS = (1, 5, 2, 17, 1, 50, 0)


def sizes(dtype, scope):
    return Backend(scope.device).sizes(dtype, _SIZES if scope.thorough else (3, 18))


def _batches(n, scope):
    """Part of a SIMD group or warp, and several groups with a tail."""
    if not scope.thorough:
        return [(2, 3) if n > 3 else (3, 7)]
    if n > 65:
        return [(3,) if n < 256 else ()]
    return [(37,) if n <= 17 else (17,), (3,) if n % 2 else (1,)] if n <= 34 else [(3,)]


def square(dtype, scope):
    shapes = [(*batch, n, n) for n in sizes(dtype, scope) for batch in _batches(n, scope)]
    n = sizes(dtype, scope)[0] if scope.device != "cpu" else 5
    if not scope.thorough:
        return shapes if scope.device != "cpu" else [*shapes, (37, 37)]
    return [*shapes, (n, n), (2, 1, 3, n, n), (0, n, n), (2, 0, n, n), (0, 0), (3, 0, 0)]


def any_matrix(dtype, scope):
    if scope.device != "cpu":
        oblong = [(3, 2)] if dtype == np.float64 else [(2, 3)] if dtype == np.complex128 else []
    else:
        oblong = _OBLONG if scope.thorough else [(7, 4), (9, 17)]
    shapes = [(*batch, m, n) for m, n in oblong for batch in _batches(max(m, n), scope)]
    return [*square(dtype, scope), *shapes, *([(2, 0, 3), (2, 3, 0)] if scope.thorough else [])]


def systems(dtype, scope, left=(True, False), **choices):
    """The shapes of `A` and `B`, and options. Every combination of `choices` and `left` takes its turn."""
    combinations = list(itertools.product(*choices.values(), left))
    # An odd step visits every combination, and changes the first choices often enough for a short list of shapes.
    step = len(combinations) // 2 + 3 if len(combinations) > 4 else 1
    start = "fdFD".index(dtype.char)
    for turn, (A, batch, nrhs) in enumerate(_system_shapes(dtype, scope, start), start):
        options = dict(zip([*choices, "left"], combinations[turn * step % len(combinations)], strict=True))
        if nrhs is None:
            yield A, (*batch, A[-1]), {**options, "vector": bool(batch)}
        else:
            yield A, (*batch, A[-1], nrhs) if options["left"] else (*batch, nrhs, A[-1]), options


def _system_shapes(dtype, scope, start):
    """The shape of `A`, the batch axes of `B`, and the number of right-hand sides, which is None for vectors."""
    counts = itertools.islice(itertools.cycle((*_NRHS, None, None) if scope.thorough else (2, None, 17)), start, None)
    for A in square(dtype, scope):
        nrhs = next(counts)
        yield A, A[:-2], nrhs
        if A[-1] > 34 and scope.thorough:  # few and many right-hand sides take different kernels
            yield A, A[:-2], 1 if nrhs in (17, 50) else 17
    if not scope.thorough:
        n = sizes(dtype, scope)[0]
        yield (2, 1, n, n), (5,), 2
        return
    for n in Backend(scope.device).sizes(dtype, (4, 35)):
        yield (n, n), (37,), None
        yield (n, n), (2, 3), 5
        yield (3, n, n), (), None
        yield (3, n, n), (), 2
        yield (2, 1, n, n), (3,), 2
        yield (3, n, n), (2, 1), None
        yield (2, 1, 3, n, n), (2, 1), 1
        yield (n, n), (0,), 2
        yield (0, n, n), (1,), 2

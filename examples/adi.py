"""Conduct heat through a square plate of varying conductivity, implicitly along each axis in turn (ADI)."""

from types import SimpleNamespace
from typing import Any

import harness
import numpy as np
import scipy.linalg

DURATION, STEPS = 0.5, 50


def conductivity(x: Any, y: Any) -> Any:
    return 1 + 3 * x * y


def temperature(x: Any, y: Any) -> Any:
    """At the start. The heating is such that it keeps this shape, and decays as exp(-t)."""
    return np.sin(np.pi * x) * np.sin(np.pi * y)


def heating(x: Any, y: Any) -> Any:
    """du/dt - div(k grad u) at the start. It decays likewise."""
    along_x, along_y = np.cos(np.pi * x) * np.sin(np.pi * y), np.sin(np.pi * x) * np.cos(np.pi * y)
    return (2 * np.pi**2 * conductivity(x, y) - 1) * temperature(x, y) - 3 * np.pi * (y * along_x + x * along_y)


def conduct(xp: Any, linalg: Any, start: Any, source: Any, k_x: Any, k_y: Any) -> Any:
    """Peaceman and Rachford's scheme, with the edges at 0. `k_x` and `k_y` lie between the points along each axis.

    Lines along the first axis reach the solver as transposed views, so nothing is ever rearranged.
    """
    u, half = start.copy(), DURATION / STEPS / 2
    links = [-half * (len(u) + 1) ** 2 * k for k in (k_x.T, k_y)]
    along_x, along_y = ((k[:, 1:-1], 1 - k[:, :-1] - k[:, 1:], k[:, 1:-1]) for k in links)

    # A half step solves (1 - L) new = rhs. The next one needs (1 + L) new, which is 2 new - rhs.
    beside, main, _ = along_y
    explicit = (2 - main) * u
    explicit[:, 1:] -= beside * u[:, :-1]
    explicit[:, :-1] -= beside * u[:, 1:]
    for step in range(STEPS):
        heat = half * np.exp(-(2 * step + 1) * half).item() * source
        rhs = explicit + heat
        linalg.solve_tridiagonal(*along_x, rhs.T, vector=True, out=u.T)
        rhs = 2 * u - rhs + heat
        linalg.solve_tridiagonal(*along_y, rhs, vector=True, out=u)
        explicit = 2 * u - rhs
    return u


def by_scipy(dl: Any, d: Any, du: Any, b: Any, *, vector: bool, out: Any) -> None:
    """SciPy is fastest on all lines joined into one system."""
    dl, du = (np.pad(beside, ((0, 0), (0, 1))).ravel()[:-1] for beside in (dl, du))
    out[...] = scipy.linalg.lapack.dgtsv(dl, d.ravel(), du, b.ravel())[3].reshape(b.shape)


def main() -> None:
    options = harness.parser(__doc__, "points along each side", 512).parse_args()
    spacing = 1 / (options.count + 1)
    points, between = spacing * np.arange(1, options.count + 1), spacing * (np.arange(options.count + 1) + 0.5)
    x, y = points[:, None], points
    expected = np.exp(-DURATION) * temperature(x, y)

    def check(u: np.ndarray) -> None:
        own_error = spacing**2 + 2 * (DURATION / STEPS) ** 2  # the method is of second order in both
        np.testing.assert_allclose(u, expected, rtol=0, atol=own_error)

    inputs = [temperature(x, y), heating(x, y), conductivity(between[:, None], y), conductivity(x, between)]
    baseline = "scipy.linalg", SimpleNamespace(solve_tridiagonal=by_scipy)
    u = harness.compare(conduct, inputs, check, options.gpu, baseline)
    print(
        f"After {STEPS} steps on {options.count} x {options.count} points, the error is {abs(u - expected).max():.1e}."
    )


if __name__ == "__main__":
    main()

"""Integrate Robertson's stiff chemistry in many reactors at once, each with its own rate constants."""

from typing import Any

import harness
import numpy as np

RATES = np.array([0.04, 3e7, 1e4])
TIMES = np.concatenate([[0], np.geomspace(1e-4, 40, 40)])
AT_THE_END = [0.7158271, 9.185535e-6, 0.2841637]  # with these very RATES
GAMMA = 1 - 0.5**0.5


def slope(xp: Any, k: Any, y: Any) -> Any:
    """The reactions are A -> B, 2B -> B + C and B + C -> A + C."""
    (k1, k2, k3), (a, b, c) = k, y
    to_a, to_c = k3 * b * c - k1 * a, k2 * b * b
    return xp.stack([to_a, -to_a - to_c, to_c])


def jacobian(xp: Any, k: Any, y: Any) -> Any:
    (k1, k2, k3), (_, b, c) = k, y
    J = xp.zeros((3, *y.shape))
    J[0, 0], J[0, 1], J[0, 2], J[2, 1] = -k1, k3 * c, k3 * b, 2 * k2 * b
    J[1] = -J[0] - J[2]
    return J


def integrate(xp: Any, linalg: Any, k: Any) -> Any:
    """A second-order Rosenbrock method: linearly implicit, with two solves in each step.

    The reactors lie along the last axis, which suits the elementwise arithmetic. The solver gets transposed views.
    """

    def solve(W: Any, rhs: Any) -> Any:
        return linalg.solve(W.transpose(2, 0, 1), rhs.T[..., None])[..., 0].T

    y = xp.zeros_like(k)
    y[0] = 1
    identity = xp.eye(3)[..., None]
    for step in np.diff(TIMES):
        W = jacobian(xp, k, y)
        W *= -GAMMA * step
        W += identity
        first = solve(W, slope(xp, k, y))
        second = solve(W, slope(xp, k, y + step / 2 * first) - first) + first
        y += step * second
    return y


def check(y: np.ndarray) -> None:
    np.testing.assert_allclose(y[:, 0], AT_THE_END, rtol=1e-3)  # the method's own error, with so few steps
    np.testing.assert_allclose(y.sum(0), 1, rtol=1e-9)  # every reactor keeps its mass
    np.testing.assert_array_less(0, y)


def main() -> None:
    options = harness.parser(__doc__, "reactors").parse_args()
    rates = RATES[:, None] * np.random.default_rng(0).uniform(0.5, 1.5, (3, options.count))
    rates[:, 0] = RATES
    y = harness.compare(integrate, [rates], check, options.gpu)
    print(f"After {TIMES[-1]:.0f} s, the reactors have {y[0].min():.1%} to {y[0].max():.1%} of A left.")


if __name__ == "__main__":
    main()

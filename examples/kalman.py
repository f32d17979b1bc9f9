"""Track many drifting objects in space with Kalman filters. Each has a sensor with its own correlated noise."""

from typing import Any

import harness
import numpy as np

STEPS = 20
DRIFT = 1.0  # the variance that one step adds to each coordinate


def solve_positive(linalg: Any, A: Any, B: Any) -> Any:
    """NumPy cannot solve with a Cholesky factor."""
    return linalg.solve(A, B) if linalg is np.linalg else linalg.cholesky_solve(linalg.cholesky(A), B)


def track(xp: Any, linalg: Any, noise: Any, readings: Any) -> Any:
    """Returns each covariance, with the position as one more column."""
    position, covariance, drift = readings[0], noise, DRIFT * xp.eye(3)
    for reading in readings[1:]:
        covariance = covariance + drift
        gain = solve_positive(linalg, covariance + noise, covariance).swapaxes(-1, -2)
        position = position + linalg.matmul(gain, reading - position)
        covariance = linalg.matmul(gain, noise)
    return xp.concatenate([covariance, position], axis=-1)


def main() -> None:
    options = harness.parser(__doc__, "filters").parse_args()
    count, rng = options.count, np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(count, 3, 3))).Q
    variances = rng.uniform(0.5, 2, (count, 1, 3))
    path = rng.normal(scale=DRIFT**0.5, size=(STEPS, count, 3, 1)).cumsum(0)
    readings = path + (axes * variances**0.5) @ rng.normal(size=path.shape)

    # Along each of a sensor's axes, the Riccati equation of the steady state is a quadratic.
    steady = (np.sqrt(DRIFT**2 + 4 * DRIFT * variances) - DRIFT) / 2

    def check(result: np.ndarray) -> None:
        np.testing.assert_allclose(result[..., :3], (axes * steady) @ axes.mT, atol=1e-9)
        errors = (result[..., 3:] - path[-1]).mT @ axes / steady**0.5  # standard normal, if the filters are right
        np.testing.assert_allclose(np.mean(errors**2), 1, atol=5 * (2 / errors.size) ** 0.5)

    result = harness.compare(track, [(axes * variances) @ axes.mT, readings], check, options.gpu)
    raw, filtered = (np.std(estimate - path[-1]) for estimate in (readings[-1], result[..., 3:]))
    print(f"The filters cut the error in each coordinate from {raw:.3f} to {filtered:.3f}.")


if __name__ == "__main__":
    main()

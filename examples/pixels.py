"""Fit a decay curve to each pixel of an image series by Levenberg-Marquardt, as in MRI relaxometry."""

from typing import Any

import harness
import numpy as np

TIMES = np.linspace(0, 4, 16)
NOISE = 0.01
STEPS = 12


def least_squares(linalg: Any, A: Any, b: Any) -> Any:
    """NumPy's `lstsq` takes no batch."""
    return (linalg.pinv(A) @ b[..., None])[..., 0] if linalg is np.linalg else linalg.lstsq(A, b, vector=True).solution


def curves(xp: Any, parameters: Any) -> tuple[Any, Any]:
    """``amplitude * exp(-rate * t) + offset``, and its derivatives by those three."""
    times, (amplitude, rate, offset) = xp.asarray(TIMES), parameters.T[..., None]
    decay = xp.exp(-rate * times)
    return amplitude * decay + offset, xp.stack([decay, -amplitude * times * decay, xp.ones_like(decay)], axis=-1)


def fit(xp: Any, linalg: Any, signals: Any) -> Any:
    """The damping enters as three more equations, which unlike the normal equations does not square the condition."""
    count = len(signals)
    parameters = xp.stack([signals[:, 0] - signals[:, -1], xp.ones(count), signals[:, -1]], axis=-1)
    damping, (values, jacobian) = xp.full(count, 0.1), curves(xp, parameters)
    for _ in range(STEPS):
        A = xp.concatenate([jacobian, damping[:, None, None] * xp.eye(3)], axis=1)
        b = xp.concatenate([signals - values, xp.zeros((count, 3))], axis=1)
        trial = parameters + least_squares(linalg, A, b)
        trial_values, trial_jacobian = curves(xp, trial)
        improves = (((signals - trial_values) ** 2).sum(axis=1) < (b**2).sum(axis=1))[:, None]
        parameters, values = xp.where(improves, trial, parameters), xp.where(improves, trial_values, values)
        jacobian = xp.where(improves[..., None], trial_jacobian, jacobian)
        damping = xp.where(improves[:, 0], damping / 3, damping * 4)
    return parameters


def main() -> None:
    options = harness.parser(__doc__, "pixels").parse_args()
    rng = np.random.default_rng(0)
    truth = rng.uniform([0.5, 0.5, 0], [2, 3, 0.3], (options.count, 3))
    exact, jacobian = curves(np, truth)
    signals = exact + rng.normal(scale=NOISE, size=exact.shape)

    def check(parameters: np.ndarray) -> None:
        values, derivatives = curves(np, parameters)
        np.testing.assert_allclose(derivatives.mT @ (signals - values)[..., None], 0, atol=1e-6)  # each is a minimum
        errors = np.sum((jacobian @ (parameters - truth)[..., None]) ** 2, axis=1) / NOISE**2  # chi-squared, of 3
        np.testing.assert_allclose(errors.mean(), 3, atol=0.05 + 5 * (6 / options.count) ** 0.5)

    rates = harness.compare(fit, [signals], check, options.gpu)[:, 1]
    print(
        f"The fitted rates are within {np.median(abs(rates / truth[:, 1] - 1)):.1%} of the truth for half the pixels."
    )


if __name__ == "__main__":
    main()

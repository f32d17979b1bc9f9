"""Sweep a ninth-order Chebyshev LC filter over frequency, with one complex system for each, and plot its gain."""

from typing import Any

import harness
import numpy as np
from matplotlib.figure import Figure

ORDER = 9  # odd, so that the source and the load are equal
RIPPLE_DB = 0.5
CUTOFF_MHZ = 10.0


def ladder() -> tuple[np.ndarray, np.ndarray]:
    """The nodal equations ``(G + sC) x = b`` of shunt capacitors and series inductors, scaled to 1 ohm and 1 rad/s.

    The unknowns alternate between a node's voltage and an inductor's current.
    """
    k = np.arange(1, ORDER + 1)
    gamma = np.sinh(np.arcsinh((10 ** (RIPPLE_DB / 10) - 1) ** -0.5) / ORDER)
    a, b = np.sin((2 * k - 1) * np.pi / (2 * ORDER)), gamma**2 + np.sin(k * np.pi / ORDER) ** 2
    elements = [2 * a[0] / gamma]
    for i in range(ORDER - 1):
        elements.append(4 * a[i] * a[i + 1] / (b[i] * elements[-1]))
    G = np.eye(ORDER, k=1) - np.eye(ORDER, k=-1)
    G[0, 0] = G[-1, -1] = 1  # the source's and the load's resistors
    return G, np.diag(elements)


def sweep(xp: Any, linalg: Any, G: Any, C: Any, frequencies: Any) -> Any:
    """The gain in dB. A source of 2 V would put 1 V on the load with no filter between."""
    A = (1j * frequencies / CUTOFF_MHZ)[:, None, None] * C
    A += G
    load = linalg.solve(A, 2 * xp.eye(ORDER)[0])[:, -1]
    return 20 * xp.log10(abs(load))


def designed_gain(frequencies: np.ndarray) -> np.ndarray:
    chebyshev = np.polynomial.Chebyshev.basis(ORDER)(frequencies / CUTOFF_MHZ)
    return -10 * np.log10(1 + (10 ** (RIPPLE_DB / 10) - 1) * chebyshev**2)


def plot(frequencies: np.ndarray, gain: np.ndarray, path: str) -> None:
    figure = Figure((9, 3.6), layout="constrained")
    figure.suptitle(f"Chebyshev LC filter of order {ORDER}, at {len(frequencies):,} frequencies")
    whole, passband = figure.subplots(1, 2)
    for axes, top in [(whole, frequencies[-1]), (passband, 1.1 * CUTOFF_MHZ)]:
        marks = np.linspace(0, top, 45)
        axes.plot(frequencies, gain, label="solved circuit")
        axes.plot(marks, designed_gain(marks), "k.", markersize=4, label="design formula")
        axes.set(xlabel="Frequency (MHz)", ylabel="Gain (dB)", xlim=(0, top))
        axes.grid(alpha=0.3)
    whole.set(title="Whole sweep")
    whole.legend()
    passband.set(title="Pass band", ylim=(-2 * RIPPLE_DB, 0.1))
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = harness.parser(__doc__, "frequencies")
    parser.add_argument("--plot", default="circuit.png", help="where to save the plot (default: %(default)s)")
    options = parser.parse_args()
    frequencies = np.linspace(0, 2.5 * CUTOFF_MHZ, options.count)

    def check(gain: np.ndarray) -> None:
        np.testing.assert_allclose(gain, designed_gain(frequencies), atol=1e-9, rtol=0)

    plot(frequencies, harness.compare(sweep, [*ladder(), frequencies], check, options.gpu), options.plot)
    print(f"Saved the plot to {options.plot}.")


if __name__ == "__main__":
    main()

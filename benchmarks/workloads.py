"""Programs that use other people's packages as those document it, and know nothing of gpulinalg.

Each function makes its data, and returns the call to time. That returns an array to compare.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

Call = Callable[[], np.ndarray]


def kalman_smoother(series: int, states: int, measured: int) -> Call:
    import simdkalman

    rng = np.random.default_rng(0)
    model = simdkalman.KalmanFilter(
        state_transition=0.95 * np.eye(states) + 0.3 * np.eye(states, k=1),
        process_noise=0.1 * np.eye(states),
        observation_model=np.eye(measured, states),
        observation_noise=np.eye(measured),
    )
    data = rng.standard_normal((series, 50, measured)).cumsum(axis=1)
    data[rng.random(data.shape[:2]) < 0.05] = np.nan
    return lambda: model.smooth(data).states.mean


def tensor_fit(method: str) -> Call:
    from dipy.core.gradients import gradient_table
    from dipy.reconst.dti import TensorModel

    rng = np.random.default_rng(0)
    directions = rng.standard_normal((65, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    weights = np.r_[0, np.full(64, 1000.0)]
    roots = 0.02 * (np.eye(3) + 0.3 * rng.standard_normal((50_000, 3, 3)))
    signal = 1000 * np.exp(-weights * ((directions @ roots) ** 2).sum(axis=-1))
    signal = abs(signal + 10 * rng.standard_normal(signal.shape))
    model = TensorModel(gradient_table(weights, bvecs=directions), fit_method=method)
    return lambda: model.fit(signal).fa


def impedance_to_scattering(ports: int, frequencies: int) -> Call:
    from skrf.network import z2s

    rng = np.random.default_rng(0)
    z = 50 * np.eye(ports) + 10 * rng.standard_normal((frequencies, ports, ports, 2)) @ [1, 1j]
    return lambda: z2s(z, 50)


def circuit(reduced: bool) -> Call:
    import skrf
    from skrf.circuit import Circuit

    rng, band = np.random.default_rng(0), skrf.Frequency(1, 10, 5001, "GHz")
    parts = [
        skrf.Network(frequency=band, s=0.3 * rng.standard_normal((len(band), 2, 2, 2)) @ [1, 1j], name=f"part{index}")
        for index in range(10)
    ]
    outputs = [(Circuit.Port(band, "input"), 0), *((part, 1) for part in parts)]
    inputs = [*((part, 0) for part in parts), (Circuit.Port(band, "output"), 0)]
    connections = [list(pair) for pair in zip(outputs, inputs, strict=True)]
    return lambda: Circuit(connections, auto_reduce=reduced).network.s


def _spectra(*shape: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.laplace(size=(*shape, 2)) @ [1, 1j]


def dereverberation() -> Call:
    from nara_wpe.wpe import wpe_v6

    return partial(wpe_v6, _spectra(257, 8, 500), taps=10, delay=3, iterations=1)


def source_separation() -> Call:
    from pyroomacoustics.bss import auxiva

    return partial(auxiva, _spectra(200, 1025, 6), n_iter=3)


# Those that set the goal, and then others that were not tuned to.
PROGRAMS: dict[str, Callable[[], Call]] = {
    "simdkalman: smooth 10,000 series of 2 states": partial(kalman_smoother, 10_000, 2, 1),
    "simdkalman: smooth 5,000 series of 6 states": partial(kalman_smoother, 5_000, 6, 3),
    "dipy: weighted tensor fit, 50,000 voxels": partial(tensor_fit, "WLS"),
    "dipy: ordinary tensor fit, 50,000 voxels": partial(tensor_fit, "OLS"),
    "scikit-rf: z2s, 4 ports": partial(impedance_to_scattering, 4, 50_000),
    "scikit-rf: z2s, 16 ports": partial(impedance_to_scattering, 16, 5_000),
    "scikit-rf: Circuit of ten two-ports": partial(circuit, reduced=False),
    "scikit-rf: the same with auto_reduce": partial(circuit, reduced=True),
    "nara_wpe: dereverberate 8 microphones": dereverberation,
    "pyroomacoustics: separate 6 sources": source_separation,
}

"""Looks for GPUs. Unlike the rest of this package, it can be imported without CuPy."""

import functools
from typing import NamedTuple

INSTALL_ADVICE = "install gpulinalg's cuda12 or cuda13 extra, whichever suits the NVIDIA driver"


class Card(NamedTuple):
    shared_bytes: int  # the most that one block can ask for
    processors: int


_H100 = Card(227 << 10, 132)


def gpu_count() -> int:
    try:
        import cupy
    except ImportError:
        return 0
    return cupy.cuda.runtime.getDeviceCount() if cupy.cuda.is_available() else 0


def describe_gpus() -> str:
    if not gpu_count():
        return f"none found (to use one, {INSTALL_ADVICE})"
    import cupy

    names = [cupy.cuda.runtime.getDeviceProperties(index)["name"].decode() for index in range(gpu_count())]
    return f"{', '.join(names)}; CuPy {cupy.__version__}"


def machine(device: str) -> str:
    """What a tuning holds for."""
    import cupy

    properties = cupy.cuda.runtime.getDeviceProperties(int(device.removeprefix("cuda:")))
    return f"{properties['name'].decode()}, {properties['multiProcessorCount']} multiprocessors"


@functools.cache
def card(device: str) -> Card:
    """An H100 stands in for a GPU that this machine lacks, which `explain` may be asked about."""
    index = int(device.removeprefix("cuda:"))
    if index >= gpu_count():
        return _H100
    import cupy

    attributes = cupy.cuda.Device(index).attributes
    return Card(attributes["MaxSharedMemoryPerBlockOptin"], attributes["MultiProcessorCount"])

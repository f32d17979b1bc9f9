"""Functions that inspect or steer the library."""

import platform
from collections.abc import Callable
from numbers import Integral
from typing import Any

from gpulinalg._core.forks import importing
from gpulinalg._core.operation import Explanation, bind
from gpulinalg._core.planning import describe
from gpulinalg._core.route import forget_plans
from gpulinalg._cpu import isa, threads
from gpulinalg._gpu.probe import describe_gpus
from gpulinalg._version import __version__


def explain(function: Callable[..., Any], /, *args: Any, **options: Any) -> Explanation:
    """Say how a call would run, without running it.

    Parameters
    ----------
    function : callable
        A function of gpulinalg, such as `solve`.
    *args
        Its arguments. A ``meta.Spec`` may stand for an array. A GPU that this machine lacks is taken to be an H100.
    **options
        Its keyword arguments.

    Returns
    -------
    Explanation
        Has ``device``, ``strategy``, ``kernel`` and ``reason``, and prints as a sentence.
    """
    return describe(*bind(function, args, options))


def get_num_threads() -> int:
    """The most CPU threads that one call uses.

    The default is ``OMP_NUM_THREADS`` if that is set, and else the number of CPUs that the process may use.
    ``threadpoolctl.threadpool_limits`` changes it too.
    """
    return threads.limit()


def set_num_threads(count: int) -> None:
    """Set the most CPU threads that one call uses, for the whole process.

    Parameters
    ----------
    count : int
        From 1 to 4096.
    """
    if not isinstance(count, Integral):
        raise TypeError(f"set_num_threads: count must be an integer; got {count!r}")
    if not 1 <= count <= threads.MOST:
        raise ValueError(f"set_num_threads: count must be at least 1 and at most {threads.MOST}; got {count}")
    if count != threads.limit():
        threads.set_limit(int(count))
        forget_plans()


def show_config() -> None:
    """Print the versions, instruction set, thread count and GPUs in use."""
    with importing():
        from importlib import metadata

        versions, gpus = f"NumPy {metadata.version('numpy')}, SciPy {metadata.version('scipy')}", describe_gpus()
    print(f"gpulinalg {__version__} on Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    print(versions)
    print(f"CPU: {isa.active()} kernels (available: {', '.join(isa.available())}), threads: {threads.limit()}")
    print(f"GPU: {gpus}")

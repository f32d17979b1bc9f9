"""Builds the kernel of a linear-algebra task."""

from gpulinalg._cpu import blas, blas_threads, isa
from gpulinalg._cpu.job import Job
from gpulinalg._devices import backend
from gpulinalg._operation import Kernel
from gpulinalg._problem import Product, Source
from gpulinalg._strategy import cpu
from gpulinalg._strategy.method import Method
from gpulinalg._task import Task

_THREADED_GETRF_ELEMENTS = 10_000  # from here OpenBLAS may take its threaded route, which needs megabytes of stack


def build(task: Task, method: Method) -> Kernel:
    schedule = cpu.schedule(task, method)
    common = task, cpu.KERNELS.index(method.kernel), schedule, isa.load(f"kernels_{task.dtype.name}").PREPARE
    if method.strategy == "fused" or not (task.source is Source.MATRIX or task.product is Product.SOLUTION):
        return Job(*common, None, False)

    blas.load()  # only now, because importing SciPy takes longer than all the rest
    lapack = backend("cpu", "lapack")
    job = Job(*common, lapack.LIBRARIES[task.dtype.name], task.m * task.n >= _THREADED_GETRF_ELEMENTS)
    return blas_threads.Limited(job, cpu.blas_threads(task, schedule), schedule.threads)

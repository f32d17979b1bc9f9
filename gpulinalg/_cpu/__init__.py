"""The CPU at run time: threads, instruction sets, BLAS, and the drivers of the kernels."""

from gpulinalg._core import forks
from gpulinalg._cpu import blas_threads

forks.guard(blas_threads.close_for_fork, blas_threads.reopen_in_parent, blas_threads.restore_in_child)

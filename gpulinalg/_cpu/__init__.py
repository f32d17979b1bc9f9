"""The CPU at run time: threads, instruction sets, BLAS, and the drivers of the kernels."""

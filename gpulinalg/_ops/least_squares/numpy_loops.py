"""NumPy's `lstsq` takes one matrix at a time, where we do not gain. Its `pinv` is an SVD and a product."""

from gpulinalg._cpu.numpy_loops import Loop

LOOPS = [Loop("lstsq", "lstsq", "(m,n),(m,nrhs),()->(n,nrhs),(nrhs),(),(p)", None)]

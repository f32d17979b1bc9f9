"""NumPy under `accelerate`."""

"""Cholesky, and `solve` and `inv` with ``assume_a="pos"``."""

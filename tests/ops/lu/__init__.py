"""LU, with the triangular solves and the `solve` and `inv` that it makes."""

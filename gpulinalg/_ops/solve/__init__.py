"""`solve` and `inv`, which choose a factorisation."""

"""Hermitian eigenproblems and the singular value decomposition."""

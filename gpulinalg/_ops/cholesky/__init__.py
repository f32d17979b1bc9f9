"""Cholesky factorisation, and what is made of its factor."""

"""Tridiagonal and banded solves."""

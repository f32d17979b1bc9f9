"""Least squares and the pseudo-inverse."""

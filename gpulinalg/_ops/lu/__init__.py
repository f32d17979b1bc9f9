"""LU with partial pivoting, and what is made of its factors."""

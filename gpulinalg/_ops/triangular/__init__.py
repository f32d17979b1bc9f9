"""Substitution, on which the factorisations build."""

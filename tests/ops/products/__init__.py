"""The contractions."""

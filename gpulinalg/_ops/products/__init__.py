"""`tensordot` and `inner`."""

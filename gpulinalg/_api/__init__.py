"""The public functions, a module for each family. They hold signatures and docstrings, and no logic."""

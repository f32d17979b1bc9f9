"""What each family promises beyond its rows in `tests.table`."""

"""What holds for every operation. Most of these read `tests.table`."""

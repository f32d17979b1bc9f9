"""The test suite. `table` lists the operations, and `support` holds what the test modules share."""

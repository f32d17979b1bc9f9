"""`matmul`, `matvec`, `vecdot`, `tensordot` and `inner`."""

"""The commands and the benchmarks."""

"""The process's use of memory, on Linux."""

from pathlib import Path

MEGABYTE = 2**20


def memory(field):
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(f"{field}:"))
    return int(line.split()[1]) * 1024

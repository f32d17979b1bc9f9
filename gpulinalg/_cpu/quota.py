"""The CPU time that the process's control groups allow it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path


def cpu_quota(process: Path = Path("/proc/self")) -> float:
    """In CPUs: the lowest quota of its groups and their ancestors, in cgroup v1 or v2. Infinite if there is none."""
    try:
        return min(map(_quota_of, _groups(process)), default=math.inf)
    except (OSError, ValueError):  # not Linux
        return math.inf


def _groups(process: Path) -> Iterator[Path]:
    memberships = {}
    for line in _lines(process / "cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            memberships["cgroup" if controllers else "cgroup2"] = Path(group)
    for line in _lines(process / "mountinfo"):
        mount, _, system = line.partition(" - ")
        kind, *_, options = system.split(" ")
        if kind in memberships and (kind == "cgroup2" or "cpu" in options.split(",")):
            root, place = (Path(_unescape(field)) for field in mount.split(" ")[3:5])
            # A container sees only its own part of the tree.
            inner = memberships[kind].relative_to(root) if memberships[kind].is_relative_to(root) else Path()
            yield from (place / group for group in (inner, *inner.parents))


def _quota_of(group: Path) -> float:
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = (int(number) for file in files for number in (group / file).read_bytes().split())
        except (OSError, ValueError):  # the other version, or a quota of "max"
            continue
        if quota > 0 and period > 0:
            return quota / period
    return math.inf


def _lines(file: Path) -> list[str]:
    return file.read_text("utf-8", "surrogateescape").rstrip("\n").split("\n")


def _unescape(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)

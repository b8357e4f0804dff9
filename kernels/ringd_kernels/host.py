"""How much of the host this process may use, inside a container too."""

import os
from pathlib import Path

import psutil

from .counting import ceil_div


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup_limit("cpu.max")
    return min(usable, ceil_div(*quota)) if quota else usable


def memory_total() -> int:
    return min([psutil.virtual_memory().total, *_cgroup_limit("memory.max")])


def _cgroup_limit(name: str) -> list[int]:
    """The numbers of a container's limit, or none if it has no such limit."""
    try:
        return [int(word) for word in (Path("/sys/fs/cgroup") / name).read_text().split()]
    except (OSError, ValueError):
        return []

"""The memory and CPU limits that Linux's control groups put on this process, under cgroup v1 or v2.

The tightest limit may be on any ancestor of the process's own group. Slurm limits the job, for example, and runs the
process in a step below it. Each controller may be in either version of the hierarchy.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from .intmath import ceil_div

ROOT = Path("/")  # under which /proc and the cgroup mounts are found


def memory_limits() -> Iterator[int]:
    """Yield each limit in bytes."""
    for group in _groups("memory"):
        # Above `memory.high` a process is not killed, but it is throttled almost to a halt.
        for name in "memory.max", "memory.high", "memory.limit_in_bytes":
            yield from _numbers(group / name)
        # In v1 this covers the ancestors that a container cannot see.
        yield from map(int, re.findall(r"(?m)^hierarchical_memory_limit (\d+)$", _read(group / "memory.stat")))


def core_limits() -> Iterator[int]:
    """Yield each CPU quota in cores, rounded up."""
    for group in _groups("cpu"):
        match _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us") + _numbers(
            group / "cpu.cfs_period_us"
        ):
            case [quota, period]:
                yield ceil_div(quota, period)


def _groups(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's group and of its visible ancestors."""
    for membership in _read(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = membership.split(":", 2)
        if controllers and controller not in controllers.split(","):  # v2 lists none
            continue
        group = PurePosixPath(path)
        for root, mount_point in _mounts(controller if controllers else None):
            if group.is_relative_to(root):  # a container may have only its own subtree mounted
                below = group.relative_to(root)
                if ".." not in below.parts:  # which marks a group outside this cgroup namespace
                    yield from (mount_point / level for level in (below, *below.parents))


def _mounts(controller: str | None) -> Iterator[tuple[str, Path]]:
    """Yield the group at the root and the mount point of each mount of a v1 controller, or of v2 for `None`."""
    for line in _read(ROOT / "proc/self/mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        kind, options = filesystem.partition(" ")[0], filesystem.rpartition(" ")[2].split(",")
        if (kind == "cgroup" and controller in options) if controller else kind == "cgroup2":
            root, mount_point = map(_unescape, mount.split(" ")[3:5])
            yield root, ROOT / mount_point.lstrip("/")


def _unescape(field: str) -> str:
    """Decode the octal escapes that `mountinfo` uses for spaces and backslashes."""
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), field)


def _numbers(path: Path) -> list[int]:
    """Return the numbers in a limit's file, leaving out `max` and `-1`, which mean no limit."""
    return [int(word) for word in _read(path).split() if word.isdecimal()]


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return ""
